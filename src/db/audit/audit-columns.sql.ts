/** SQL for the name of an audit entry's actor. An API key's name never changes, so it is looked up and not stored. */
export const actorName = (entry: string): string => `
  SELECT CASE ${entry}.actor_type
    WHEN 'api_key' THEN (SELECT name FROM api_keys WHERE id = ${entry}.actor_id::uuid) ELSE ${entry}.actor_name END`;
