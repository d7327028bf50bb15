/** What a customer is told of a failure: in notices, on the settings page and in the console. */
import type { Hint } from '../outcome.js';
import { enHints } from './en.js';
import { ruHints } from './ru.js';

/** For a receiver that has nothing to mend: it works again, or its events expired while it was paused or held. */
const WITHOUT_FAILURE = {
  en: 'Some events were not delivered. Recover them on the settings page.',
  ru: 'Часть событий не была доставлена. Восстановите их на странице настроек.',
};

export function adviceOn(hint: Hint | null): { en: string; ru: string } {
  return hint ? { en: enHints[hint].join('. '), ru: ruHints[hint].join('. ') } : WITHOUT_FAILURE;
}
