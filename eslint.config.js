// scripts/lint-js runs this, and says in JITLENS_NPM where the linter's packages are.
import { createRequire } from "node:module";

const require = createRequire(`${process.env.JITLENS_NPM}/`);
const { configs } = require("@eslint/js");
const globals = require("globals");

export default [
  configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { ignores: ["viewer/**"], languageOptions: { globals: globals.node } },
  // Parts of these files run inside the page.
  { files: ["tests/browser/**", "bench/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["viewer/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-shadow": "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"].map((property) => ({
          property,
          message: "Names come from the profiled program, and must stay text.",
        })),
      ],
    },
  },
];
