import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["out/", "build/"] },
  js.configs.recommended,
  {
    // The page's scripts share one scope, and tsc checks the names that they take from each other.
    files: ["src/export/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off" },
  },
  { files: ["tests/**/*.js"], languageOptions: { globals: globals.node } },
];
