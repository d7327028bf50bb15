/** The link's options for the page's appearance, and the messages that an embedded page sends to its parent. */

const NAMES = ['lang', 'theme', 'embed'];

/** People also put these options after the token. */
const given = new URLSearchParams(`${location.search.slice(1)}&${location.hash.slice(1).replace('?', '&')}`);

/** The options stay in the address, so that a reload keeps them. */
export const LOOK: Partial<Record<string, string>> = Object.fromEntries(
  [...given].filter(([name]) => NAMES.includes(name)),
);

export const IS_EMBEDDED = LOOK.embed === '1' || LOOK.embed === 'true';

Object.assign(document.documentElement.dataset, {
  theme: LOOK.theme?.toLowerCase() ?? '',
  embedded: String(IS_EMBEDDED),
});

/** Any target origin is safe, because the page's policy lets only the listed origins embed it. */
export function tellParent(
  message: { type: 'olesa:height'; height: number } | { type: 'olesa:expired' },
): void {
  if (IS_EMBEDDED) parent.postMessage(message, '*');
}

new ResizeObserver(() =>
  tellParent({ type: 'olesa:height', height: Math.ceil(document.body.getBoundingClientRect().height) }),
).observe(document.body);
