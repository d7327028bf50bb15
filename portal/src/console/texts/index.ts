import { language } from '../../i18n/index.js';
import { type ConsoleTexts, en } from './en.js';
import { ru } from './ru.js';

export const useConsoleTexts = (): ConsoleTexts => ({ en, ru })[language.value];
