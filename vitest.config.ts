import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["packages/*/test/**/*.test.ts", "test/**/*.test.ts"],
    // Built packages run as Node runs them, untransformed and loaded once.
    server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
    globalSetup: "test/warren-home.ts",
    testTimeout: 30_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
