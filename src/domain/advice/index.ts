/** What a customer is told of a failure: in notices, on the settings page and in the console. */
import type { Hint } from '../outcome.js';
import { enHints } from './en.js';
import { ruHints } from './ru.js';

/** Events can expire at a receiver that was paused or held, and never failed. */
const WITHOUT_FAILURE = {
  en: 'Some events waited too long to be sent. Recover them on the settings page.',
  ru: 'Часть событий слишком долго ждала отправки. Восстановите их на странице настроек.',
};

export function adviceOn(hint: Hint | null): { en: string; ru: string } {
  return hint ? { en: enHints[hint].join('. '), ru: ruHints[hint].join('. ') } : WITHOUT_FAILURE;
}
