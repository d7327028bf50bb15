import { defineConfig } from 'vite';

export default defineConfig({
  base: './',
  // The content security policy allows nothing inline.
  build: {
    outDir: '../dist/portal',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
  },
});
