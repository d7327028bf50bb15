import { defineConfig } from 'vite';
import { guides } from './guides.js';

export default defineConfig({
  base: './',
  plugins: [guides()],
  // The content security policy allows nothing inline.
  build: {
    outDir: '../dist/portal',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
  },
});
