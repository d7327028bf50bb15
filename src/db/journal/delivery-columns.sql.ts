/** SQL for the computed columns of `Delivery`. Each function takes the alias of a row of `deliveries`. */

export const hasWorkflow = (entry: string): string =>
  `${entry}.has_workflow OR (SELECT has_workflow FROM queue WHERE delivery_id = ${entry}.id) IS TRUE`;

export const latestRedelivery = (entry: string): string => `
  SELECT id FROM deliveries WHERE event_id = ${entry}.event_id AND redelivery_of = ${entry}.id
  ORDER BY seq DESC LIMIT 1`;

export const isErased = (entry: string): string =>
  `SELECT body IS NULL FROM events WHERE id = ${entry}.event_id`;
