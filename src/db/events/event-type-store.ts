import type { Actor } from '../../domain/audit.js';
import type { DeclaredEvent, DeclaredType, EventTypeInfo } from '../../domain/declared-event.js';
import { writeJson } from '../../domain/json.js';
import { JsonText } from '../../domain/json-text.js';
import { invalid } from '../../domain/problem.js';
import { record } from '../audit/record.js';
import { Batcher } from '../batching/batcher.js';
import type { Database } from '../connection/database.js';
import { statement } from '../statement.js';

const MOST_TYPES = 200;

const LOCK_TYPES = `SELECT pg_advisory_xact_lock(hashtext('olesa-webhooks'), hashtext('event types'))`;

const declare = statement(`
  INSERT INTO event_types (name, description, example, schema, is_deprecated, accounts)
  SELECT $name::text, $description, $example, $schema, $deprecated, $accounts
  WHERE (SELECT count(*) FROM event_types WHERE name <> $name) < ${MOST_TYPES}
  ON CONFLICT (name) DO UPDATE SET
    description = excluded.description, example = excluded.example, schema = excluded.schema,
    is_deprecated = excluded.is_deprecated, accounts = excluded.accounts
  RETURNING 1`);

/** The name is remembered, so that a feed reader which still asks for it is not refused. */
const DELETE = `
  WITH deleted AS (DELETE FROM event_types WHERE name = $1 RETURNING name),
  remembered AS (INSERT INTO deleted_event_types TABLE deleted ON CONFLICT DO NOTHING)
  TABLE deleted`;

const FOR_CUSTOMERS = 'name, description, example::text, schema, is_deprecated AS deprecated';
const READ_WHOLE = `SELECT ${FOR_CUSTOMERS}, accounts FROM event_types`;
const READ_VISIBLE = `SELECT ${FOR_CUSTOMERS} FROM event_types WHERE coalesce($1 = ANY (accounts), true)`;

const READ_RULES = `
  SELECT name, schema, is_deprecated AS deprecated,
         ARRAY(SELECT id FROM unnest($2::text[]) id WHERE id <> ALL (accounts)) AS "hiddenFrom"
  FROM event_types WHERE name = ANY ($1)`;

const MEASURE_LIST = `
  SELECT coalesce(sum(
    octet_length(example::text) + coalesce(octet_length(schema), 0)
      + CASE WHEN $1::text IS NULL THEN coalesce(octet_length(accounts::text), 0) ELSE 0 END
  ), 0)::integer AS bytes
  FROM event_types WHERE $1 IS NULL OR coalesce($1 = ANY (accounts), true)`;

/** What decides whether a type takes an event or a subscription. */
export interface TypeRules extends Pick<EventTypeInfo, 'name' | 'schema' | 'deprecated'> {
  /** Which of the accounts that were asked about may not see the type. */
  hiddenFrom: string[];
}

type Row<Type> = Omit<Type, 'example' | 'schema'> & { example: string; schema: string | null };

const schemaOf = (text: string | null): JsonText | null => (text === null ? null : new JsonText(text));

const typeOf = <Type extends EventTypeInfo>(row: Row<Type>): Type =>
  ({ ...row, example: new JsonText(row.example), schema: schemaOf(row.schema) }) as Type;

/** The order of `accounts` means nothing. */
const contentOf = ({
  description: { en, ru },
  example,
  schema,
  deprecated,
  accounts,
}: DeclaredType): string =>
  writeJson([en, ru, example, schema, deprecated, accounts && [...accounts].sort()]);

/** The types of event that the platform has declared. */
export class EventTypeStore {
  private readonly eventRules = new Batcher(async (events: DeclaredEvent[]) => {
    const rules = await this.rulesOf(
      events.map(({ type }) => type),
      events.map(({ account_id }) => account_id),
    );
    return events.map(({ type }) => rules.get(type));
  });

  constructor(private readonly db: Database) {}

  /** Stores what `revise` makes of the current declaration. The row is locked meanwhile, since an erasure edits it too. */
  declare(
    name: string,
    revise: (before?: DeclaredType) => DeclaredType,
    actor: Actor,
  ): Promise<DeclaredType> {
    return this.db.transaction(async (session) => {
      const [, [row]] = await Promise.all([
        session.query(LOCK_TYPES),
        session.query<Row<DeclaredType>>(`${READ_WHOLE} WHERE name = $1 FOR UPDATE`, [name]),
      ]);
      const before = row && typeOf(row);
      const after = revise(before);
      if (before && contentOf(before) === contentOf(after)) return before;

      const { description, example, schema } = after;
      const type = {
        ...after,
        description: JSON.stringify(description),
        example: example.text,
        schema: schema?.text,
      };
      if ((await session.query(...declare(type))).length === 0)
        throw invalid({
          field: 'name',
          message: `There can be ${MOST_TYPES} declared types. Delete one first.`,
        });
      await record(session, actor, { action: 'event_type.declared', accountId: null, subjectId: name });
      return after;
    });
  }

  delete(name: string, actor: Actor): Promise<void> {
    return this.db.transaction(async (session) => {
      if ((await session.query(DELETE, [name])).length > 0)
        await record(session, actor, { action: 'event_type.deleted', accountId: null, subjectId: name });
    });
  }

  async listAll(): Promise<DeclaredType[]> {
    return (await this.db.query<Row<DeclaredType>>(`${READ_WHOLE} ORDER BY name`)).map(typeOf);
  }

  async listFor(accountId: string): Promise<EventTypeInfo[]> {
    return (await this.db.query<Row<EventTypeInfo>>(`${READ_VISIBLE} ORDER BY name`, [accountId])).map(
      typeOf,
    );
  }

  /** Roughly the size of an account's list, or of the whole list, without reading it. */
  async listBytes(accountId?: string): Promise<number> {
    return (await this.db.query<{ bytes: number }>(MEASURE_LIST, [accountId]))[0]?.bytes ?? 0;
  }

  async findFor(accountId: string, name: string): Promise<EventTypeInfo | undefined> {
    const [row] = await this.db.query<Row<EventTypeInfo>>(`${READ_VISIBLE} AND name = $2`, [accountId, name]);
    return row && typeOf(row);
  }

  /** The rules of an event's type. Events that come at the same time share a statement. */
  rulesFor(event: DeclaredEvent): Promise<TypeRules | undefined> {
    return this.eventRules.run(event);
  }

  /** Returns the rules by name. A type that is not declared has none. */
  async rulesOf(names: string[], accountIds: string[]): Promise<Map<string, TypeRules>> {
    if (names.length === 0) return new Map();
    const rows = await this.db.query<Omit<Row<TypeRules>, 'example'>>(READ_RULES, [
      [...new Set(names)],
      [...new Set(accountIds)],
    ]);
    return new Map(rows.map((row) => [row.name, { ...row, schema: schemaOf(row.schema) }]));
  }
}
