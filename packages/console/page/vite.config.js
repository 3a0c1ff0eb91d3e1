import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let a reverse proxy serve the page under any path.
  base: "./",
  build: { outDir: "../dist/page", emptyOutDir: true },
  server: { proxy: { "/api": { target: "http://127.0.0.1:15672", changeOrigin: false } } },
});
