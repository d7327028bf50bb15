import { readFileSync } from 'node:fs';
import { Marked } from 'marked';
import type { Plugin } from 'vite';

const PAGES = { en: 'customers.md', ru: 'customers.ru.md' };

const STYLE = `
  :root { color-scheme: light dark }
  body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.55 system-ui, sans-serif; overflow-wrap: break-word }
  pre, table { display: block; overflow-x: auto }
  pre { padding: 0.75rem; background: #8881 }
  td, th { padding: 0.3rem 0.6rem; text-align: left; vertical-align: top }`;

/** The repository's other pages are not served, so a link to one stays as its text. */
const markdown = new Marked({
  renderer: {
    link({ href, tokens }) {
      return href.startsWith('https://') ? false : this.parser.parseInline(tokens);
    },
  },
});

/** Puts the customer's guide beside the page, in each language. */
export function guides(): Plugin {
  return {
    name: 'guides',
    generateBundle() {
      for (const [language, page] of Object.entries(PAGES)) {
        const body = markdown.parse(readFileSync(new URL(`../docs/${page}`, import.meta.url), 'utf8'), {
          async: false,
        });
        const head =
          '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>O·LESA</title>';
        const source = `<!doctype html><html lang="${language}">${head}<style>${STYLE}</style>${body}</html>`;
        this.emitFile({ type: 'asset', fileName: `guide-${language}.html`, source });
      }
    },
  };
}
