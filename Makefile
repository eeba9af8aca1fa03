# The front door. CMake does the building; docs/development.md describes each target.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

MAKEFLAGS += --no-print-directory
# $(call compile,FOLDER,CMAKE OPTIONS)
compile = cmake -S . -B $(1) --log-level=WARNING $(CMAKE_FLAGS) $(2) >/dev/null && cmake --build $(1) -j $(JOBS)
# The list of files is copied, because packaging writes over CMake's own.
install = DESTDIR="$(DESTDIR)" cmake --install $(1) && cp $(1)/install_manifest.txt $(BUILD)/installed.txt
ctest = ctest --test-dir $(1) --output-on-failure --no-tests=error -j $(JOBS) $(CTEST_FLAGS) $(2)

.PHONY: all demo test test-sanitized test-all test-arm64 lint bench accuracy install library \
	install-library uninstall package package-arm64 clean

all:
	@$(call compile,$(BUILD))

demo:
	@scripts/install-packages build demo
	@$(call compile,$(BUILD))
	$(BUILD)/jitlens record -o $(BUILD)/demo.jitlens -- node examples/demo.js
	@echo "Look at it with: $(BUILD)/jitlens view $(BUILD)/demo.jitlens"

test:
	@scripts/install-packages build demo test
	@$(call compile,$(BUILD),-DJITLENS_TESTS=ON)
	$(call ctest,$(BUILD),-LE extended)

test-sanitized:
	@scripts/install-packages build demo test
	@$(call compile,$(BUILD)/sanitized,-DJITLENS_TESTS=ON -DJITLENS_SANITIZE=address$(comma)undefined)
	$(call ctest,$(BUILD)/sanitized,-LE extended)

test-all: test
	@scripts/install-packages all arm64 package
	$(call ctest,$(BUILD),-L extended)

test-arm64: all
	@scripts/install-packages test arm64 kernel
	ARM64_PAGES="4k 16k 64k" JITLENS_BUILD=$(abspath $(BUILD)) pytest-3 tests/extended/test_arm64.py
	$(MAKE) accuracy ONLY=arm64

lint:
	@scripts/install-packages build test all lint
	@$(call compile,$(BUILD),-DJITLENS_TESTS=ON)
	BUILD=$(BUILD) scripts/lint

bench accuracy:
	@scripts/install-packages build demo test all arm64 bench
	@$(call compile,$(BUILD),-DJITLENS_TESTS=ON)
	JITLENS_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B bench/run.py $@ $(ONLY)

install:
	@$(call compile,$(BUILD),-DCMAKE_INSTALL_PREFIX="$(PREFIX)")
	$(call install,$(BUILD))

library:
	@$(call compile,$(BUILD)/library,-DJITLENS_COMMAND=OFF -DCMAKE_INSTALL_PREFIX="$(PREFIX)")

install-library: library
	$(call install,$(BUILD)/library)

uninstall:
	while read -r file || [ "$$file" ]; do rm -f "$(DESTDIR)$$file" || exit; done <$(BUILD)/installed.txt

package:
	@scripts/install-packages build package
	@$(call compile,$(BUILD))
	packaging/make-packages $(BUILD) $(BUILD)/packages

package-arm64:
	@scripts/install-packages build package arm64
	@sysroot=$$(scripts/fetch-tool arm64-root)/tree && \
		$(call compile,$(BUILD)/arm64,--toolchain cmake/arm64-toolchain.cmake -DCMAKE_SYSROOT="$$sysroot")
	umask 022 && cpack --config $(BUILD)/arm64/CPackConfig.cmake -B $(BUILD)/arm64/packages

clean:
	rm -rf $(BUILD)

comma := ,
