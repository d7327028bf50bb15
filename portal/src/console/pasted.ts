const UUID = /(?<![\da-f])([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})(?![\da-f])/i;
const URL_HOST = /\bhttps?:\/\/(?:[^\s/@]*@)?(\[[^\]\s]+\]|[^\s/?#:"'<>»)\],]+)/i;
const LABEL =
  /^["']?(?:account|run|event|host|аккаунт|запуск|событие|хост)(?:[ _]?id)?["']?(?:\s*=\s*|:\s+|:(?=["'])|\s+)/i;

/** The first UUID in a text, in its usual form. */
export const uuidIn = (text: string): string | undefined => UUID.exec(text)?.slice(1).join('-').toLowerCase();

/**
 * Extracts a search term from pasted text: an id with a label or quotes, a log line, or a URL. The term goes into the
 * page's address, so a URL's path and query are dropped, and text that looks like a secret gives no term.
 */
export function termIn(pasted: string): string | undefined {
  const text = pasted.replace(/\p{Cf}/gu, '').trim();
  const host = URL_HOST.exec(text)?.[1];
  if (host) return host.replace(/\.$/, '');
  if (/whsec_|olesa_(key|link|view)_|bearer\s|_TOKEN=|^\W*[\da-f]{48,}\W*$/i.test(text)) return undefined;

  const bare = text.replace(LABEL, '').replace(/^[\s"'`«<({]+|[\s"'`»>)},;]+$/g, '');
  if (!/\s|"/.test(bare)) return bare.replace(/(:\d+)?[/?#].*/s, '').replace(/(?<=\.\p{L}+)\.?(:443)?$/u, '');
  return (
    uuidIn(/(?:run|event)_id\W+\S+/.exec(bare)?.[0] ?? bare) ?? bare.replace(/[/?#].*/s, '').slice(0, 255)
  );
}
