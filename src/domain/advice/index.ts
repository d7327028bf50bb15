/** What a customer is told of a failure: in notices, on the settings page and in the console. */
import type { Hint } from '../outcome.js';
import { enHints } from './en.js';
import { ruHints } from './ru.js';

export interface Advice {
  en: string;
  ru: string;
}

/** The advice for a receiver with nothing to fix: it works again, or its events expired during a pause or a hold. */
export const RECOVER_EVENTS: Advice = {
  en: 'Some events were not delivered. Recover them on the settings page.',
  ru: 'Часть событий не была доставлена. Восстановите их на странице настроек.',
};

export const WORKS_AGAIN: Advice = {
  en: 'Your server accepts events again.',
  ru: 'Ваш сервер снова принимает события.',
};

export function adviceOn(hint: Hint): Advice {
  return { en: enHints[hint].join('. '), ru: ruHints[hint].join('. ') };
}
