import { signal } from '@preact/signals';
import { LOOK } from '../look.js';
import { remembered } from '../storage.js';
import { en, type Texts } from './en.js';
import { ru } from './ru.js';

export const LANGUAGES = { ru, en };
export type Language = keyof typeof LANGUAGES;

const KEY = 'olesa-webhooks-language';

const preferred = [LOOK.lang?.toLowerCase(), remembered('localStorage', KEY), ...navigator.languages].map(
  (tag) => tag?.slice(0, 2),
);
export const language = signal<Language>(preferred.find((code) => code === 'ru' || code === 'en') ?? 'en');

export function chooseLanguage(code: Language): void {
  remembered('localStorage', KEY, code);
  language.value = code;
}

export function useTexts(): Texts {
  return LANGUAGES[language.value];
}

/** A browser may report its system's name for a locale, such as `en-US@posix` or `ru_RU.UTF-8`, which `Intl` refuses. */
const LOCALES = navigator.languages.flatMap((tag) => {
  try {
    return Intl.getCanonicalLocales(tag.replace(/[@.].*/, '').replaceAll('_', '-'));
  } catch {
    return [];
  }
});

/** In the customer's own time zone, and with the year unless it is this one. */
export function formatTime(time: string, precision: 'minute' | 'second' = 'minute'): string {
  const locale = LOCALES.find((tag) => tag.startsWith(language.value)) ?? language.value;
  return new Date(time).toLocaleString(locale, {
    ...(new Date(time).getFullYear() !== new Date().getFullYear() && { year: 'numeric' }),
    day: 'numeric',
    month: 'short',
    hour: '2-digit',
    minute: '2-digit',
    ...(precision === 'second' && { second: '2-digit' }),
  });
}

export function formatNumber(value: number): string {
  return value.toLocaleString(language.value);
}
