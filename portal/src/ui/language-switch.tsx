import type { VNode } from 'preact';
import { chooseLanguage, type Language, language, useTexts } from '../i18n/index.js';

const LANGUAGE_NAMES: [Language, string][] = [
  ['ru', 'Русский'],
  ['en', 'English'],
];

export function LanguageSwitch(): VNode {
  return (
    <div class="switch" role="group" aria-label={useTexts().language}>
      {LANGUAGE_NAMES.map(([code, name]) => (
        <button
          key={code}
          lang={code}
          aria-pressed={code === language.value}
          onClick={() => chooseLanguage(code)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}
