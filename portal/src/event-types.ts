import { api } from './api.js';
import { language } from './i18n/index.js';
import { useResource } from './requests.js';

/** The types that a new receiver gets by default. */
export const RUN_TYPES = ['agent.run.succeeded', 'agent.run.failed', 'agent.run.no_signal'];

/** The types that a receiver can ask for, with what each means. Undefined until they have been read. */
export function useEventTypes(): Map<string, string> | undefined {
  const types = useResource(['event types'], () => api.eventTypes()).data?.data;
  return types && new Map(types.map(({ name, description }) => [name, description[language.value]]));
}
