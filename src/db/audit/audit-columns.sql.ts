/** SQL for the name of an audit entry's actor. An API key's name never changes, so it is looked up and not stored. */
export const actorName = (entry: string): string => `
  SELECT CASE ${entry}.actor_type
    WHEN 'api_key' THEN (SELECT name FROM api_keys WHERE id = ${entry}.actor_id::uuid) ELSE ${entry}.actor_name END`;

/** SQL for the times `at` when a receiver's URL was changed. It ends in a condition, so that more can be added. */
export const urlChangesOf = (receiverId: string): string => `
  SELECT at FROM audit_log
  WHERE receiver_id = ${receiverId} AND action IN ('receiver.updated', 'receiver.imported') AND 'url' = ANY (fields)`;
