import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../static/canvas",
    emptyOutDir: true,
    // For older browsers `light-dark()` would be rewritten to follow variables that the site does not set.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    manifest: "manifest.json",
    license: { fileName: "licenses.md" },
    chunkSizeWarningLimit: 700,
    rolldownOptions: { input: "src/main.tsx", checks: { moduleLevelDirective: false } },
  },
});
