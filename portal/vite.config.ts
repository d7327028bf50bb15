import { defineConfig } from 'vite';
import { guides } from './guides.js';

export default defineConfig({
  base: './',
  plugins: [guides()],
  // The content security policy allows nothing inline.
  build: {
    outDir: '../dist/portal',
    rolldownOptions: {
      input: ['index.html', 'console.html'].map((page) => `${import.meta.dirname}/${page}`),
    },
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
  },
});
