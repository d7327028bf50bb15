/**
 * SQL that has each commit wait for the disk where `synchronous_commit` is `off`. Any other value is kept, and is set
 * too, so that a reload of the server's settings cannot turn it off for a session that is open.
 */
export const commitDurably = (scope: 'SESSION' | 'LOCAL'): string => `
  SELECT set_config(
    'synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), ${scope === 'LOCAL'}
  )`;
