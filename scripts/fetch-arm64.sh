#!/usr/bin/env bash
# The part of fetch-tool that makes an arm64 guest out of Debian's packages. Nothing of them is run.
# shellcheck disable=SC2154 # fetch-tool sets root, prefix, work and apt

arm64_packages() {
  sed -n 's/^build \(lib[^|]*\|zlib[^|]*\).*/\1/p' "$root/scripts/packages.txt"
  echo base-files base-passwd bash busybox-static coreutils dash diffutils dpkg findutils grep gzip libc-bin sed util-linux \
    gcc libc6-dbg libpcre2-dev python3 python3-pytest nodejs default-jdk-headless ruby php-cli php8.2-opcache
}

# unpack_package DEB TREE: as dpkg would, but for the package's scripts.
unpack_package() {
  dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink --exclude='./usr/share/doc' -C "$2"
  { echo 'Status: install ok installed' && dpkg-deb -f "$1" && echo; } >>"$2/var/lib/dpkg/status"
  dpkg-deb -I "$1" shlibs >>"$2/var/lib/dpkg/shlibs" 2>/dev/null || true
}

# tree/ is the sysroot of the cross build, and root.img is the same files as the guest's disk.
arm64_root() {
  local file tree=$prefix/tree wanted
  wanted=$(arm64_packages)
  [[ $(cat "$prefix/packages" 2>/dev/null) == "$wanted" ]] && return
  rm -rf "$prefix"
  use_debian bookworm arm64
  # shellcheck disable=SC2086 # a word for each package
  apt-get "${apt[@]}" install -y --download-only --no-install-recommends $wanted >&2
  mkdir -p "$tree"/{usr/{bin,sbin,lib},var/lib/dpkg/{info,updates}}
  for file in bin sbin lib; do ln -s "usr/$file" "$tree/$file"; done
  echo 1 >"$tree/var/lib/dpkg/info/format"
  for file in "$work"/archives/*.deb; do unpack_package "$file" "$tree"; done
  find "$tree/usr" -lname '/*' ! -lname '/dev/*' -print0 |
    while read -rd '' file; do ln -sfnr "$tree$(readlink "$file")" "$file"; done
  cp "$tree/usr/share/base-passwd/passwd.master" "$tree/etc/passwd"
  cp "$tree/usr/share/base-passwd/group.master" "$tree/etc/group"
  ln -sr "$tree"/usr/lib/jvm/default-java/bin/java{,c} "$tree/usr/bin/"
  ln -sr "$tree"/usr/bin/php[0-9]* "$tree/usr/bin/php"
  for file in "$tree"/etc/php/*/cli/conf.d; do echo zend_extension=opcache >"$file/opcache.ini"; done
  /usr/bin/python3 -m compileall -qq -s "$tree" -p / "$tree"/usr/lib/python3* || true # only for speed
  PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -O ^has_journal -d "$tree" "$prefix/root.img" 3G >&2
  echo "$wanted" >"$prefix/packages"
  rm -rf "$work"
}

# arm64_kernel SUITE FLAVOUR: that kernel, and the modules that the guest's disks need, in order.
arm64_kernel() {
  [[ -f $prefix/vmlinuz ]] && return
  local package version file count
  use_debian "$1" arm64
  package=$(apt-cache "${apt[@]}" depends "linux-image-$2" | sed -n 's/.*Depends: //p')
  version=${package#linux-image-}
  (cd "$work" && apt-get "${apt[@]}" download "$package" >&2)
  mkdir -p "$work/tree/usr/lib" "$prefix/modules"
  ln -s usr/lib "$work/tree/lib"
  dpkg-deb --fsys-tarfile "$work"/*.deb | tar -x --keep-directory-symlink -C "$work/tree"
  PATH=$PATH:/usr/sbin depmod -b "$work/tree" "$version"
  PATH=$PATH:/usr/sbin modprobe -d "$work/tree" -S "$version" -C /dev/null --show-depends \
    -a virtio_mmio virtio_blk crc32c_generic ext4 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
    while read -r count file; do xz -dcf "$file" >"$prefix/modules/$count.ko"; done
  mv "$work/tree/boot/vmlinuz-$version" "$prefix/vmlinuz"
  rm -rf "$work"
}

# Debian builds no kernel with pages of 64 KiB. This one also has only 42 bits in an address.
build_arm64_kernel() {
  [[ -f $prefix/vmlinuz ]] && return
  local make=(make -s ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
  use_debian bookworm arm64
  (
    cd "$work" || exit
    apt-get "${apt[@]}" download linux-source-6.1
    dpkg-deb --fsys-tarfile ./*.deb | tar -xO ./usr/src/linux-source-6.1.tar.xz |
      tar -xJ --exclude=drivers/gpu/drm/amd/include --strip-components 1
    "${make[@]}" allnoconfig "KCONFIG_ALLCONFIG=$root/tests/harness/arm64-64k.config"
    "${make[@]}" -j "$(nproc)" Image
  ) >&2
  mkdir -p "$prefix/modules"
  mv "$work/arch/arm64/boot/Image" "$prefix/vmlinuz"
  rm -rf "$work"
}
