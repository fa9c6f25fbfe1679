import { fromCatalog } from '../../connectors/postgres/ddl/fragments.ts'
import { createTable } from '../../connectors/postgres/ddl/tables.ts'
import { createType } from '../../connectors/postgres/ddl/types.ts'
import { literal, quote, quoteTable, type QualifiedName } from '../../connectors/postgres/names.ts'
import { block, regclass, script, unless, type Script } from './script.ts'
import type { Definition, Survey, SurveyedTable } from './survey.ts'

/** The first version with `GRANT SET ON PARAMETER`. */
const POSTGRES_15 = 150_000

export function counterpart<Found extends QualifiedName>(
  objects: readonly Found[],
  { schema, name }: QualifiedName,
): Found | undefined {
  return objects.find((other) => other.name === name && other.schema === schema)
}

/** Without the index's name, which may differ. */
const essence = ({ definition }: Definition): string => definition.replace(/ INDEX .*? ON (ONLY )?/s, ' ')

/** The constraints and indexes of the source's table that its copy lacks, and could have. */
export function lackedDefinitions(table: SurveyedTable, source: Survey, copy: Survey): Definition[] {
  const held = counterpart(copy.tables, table)?.definitions ?? []
  return table.definitions.filter((wanted) => {
    const referenced = table.references[wanted.name]
    if (wanted.form === 'foreign key' && !source.tables.some(({ oid }) => oid === referenced)) return false
    const isHeld = held.some((other) => other.name === wanted.name || essence(other) === essence(wanted))
    return wanted.form !== 'primary key' && !wanted.is_inherited && !isHeld
  })
}

/** Such a check would refuse the old rows that the source lets stand. The sink's role is exempt from foreign keys. */
export const isUnchecked = ({ form, definition }: Definition): boolean =>
  form !== 'foreign key' && definition.endsWith(' NOT VALID')

function addDefinition(table: SurveyedTable, { name, form, definition }: Definition): string {
  if (form === 'index') {
    // Without ONLY, the partitions get theirs too.
    const whole = table.partitionKey === null ? definition : definition.replace(' ON ONLY ', ' ON ')
    return whole.replace(' INDEX ', ' INDEX IF NOT EXISTS ')
  }
  return unless(
    `SELECT FROM pg_constraint WHERE conrelid = ${regclass(quoteTable(table))} AND conname = ${literal(name)}`,
    `ALTER TABLE ${quoteTable(table)} ADD CONSTRAINT ${quote(name)} ${definition}`,
  )
}

function addType(type: Survey['types'][number]): string {
  const checks = type.definitions
    .filter((it) => !isUnchecked(it))
    .map(({ name, definition }) => {
      return `ALTER DOMAIN ${quoteTable(type)} ADD CONSTRAINT ${quote(name)} ${definition}`
    })
  const found = `SELECT WHERE to_regtype(${literal(quoteTable(type))}) IS NOT NULL`
  return unless(found, [createType(type, fromCatalog), ...checks].join(';\n    '))
}

function grants(source: Survey, copy: Survey, schemas: readonly string[]): string[] {
  if (copy.user.isSuperuser) return []
  const role = quote(copy.user.name)
  const handOver = (kind: string, name: string): string => `ALTER ${kind} ${name} OWNER TO ${role}`
  const replicaRole =
    copy.version < POSTGRES_15
      ? `ALTER ROLE ${role} IN DATABASE ${quote(copy.database)} SET session_replication_role = replica`
      : `GRANT SET ON PARAMETER session_replication_role TO ${role}`
  return [
    `-- The sink creates, alters and moves what it copies, so it must own it.
GRANT CREATE, TEMPORARY ON DATABASE ${quote(copy.database)} TO ${role}`,
    ...schemas.map((schema) =>
      schema === 'public' ? `GRANT USAGE, CREATE ON SCHEMA public TO ${role}` : handOver('SCHEMA', quote(schema)),
    ),
    ...source.types.flatMap((type) =>
      counterpart(copy.types, type)?.isOwned ? [] : handOver('TYPE', quoteTable(type)),
    ),
    ...source.tables.flatMap((table) =>
      counterpart(copy.tables, table)?.isOwned ? [] : handOver('TABLE', quoteTable(table)),
    ),
    // The others go with their tables.
    ...new Set(
      source.tables.flatMap(({ columns }) =>
        columns.flatMap(({ sequence }) =>
          sequence && !sequence.isOwned ? `ALTER SEQUENCE IF EXISTS ${quoteTable(sequence)} OWNER TO ${role}` : [],
        ),
      ),
    ),
    `-- What triggers and foreign keys did at the source must not happen a second time.\n` +
      block(`${replicaRole};
EXCEPTION WHEN insufficient_privilege THEN
  RAISE WARNING 'A superuser must run: %', ${literal(replicaRole)};`),
  ]
}

export function copyScript(source: Survey, copy: Survey): Script {
  const schemas = [...source.schemas, 'penstock']
  const lacked = source.tables.flatMap((table) =>
    lackedDefinitions(table, source, copy)
      .filter((it) => !isUnchecked(it))
      .map((definition) => [table, definition] as const),
  )
  const isLate = ([, { form }]: (typeof lacked)[number]): number => Number(form === 'foreign key')
  const functions = source.functions.map(({ signature, definition }) =>
    unless(`SELECT WHERE to_regprocedure(${literal(signature)}) IS NOT NULL`, definition.trim()),
  )
  const types = source.types.filter((type) => !counterpart(copy.types, type))
  return script(
    'Makes the schemas, types and tables that the copy lacks, and the grants. Run it on the copy, as a superuser.',
    [
      'SET LOCAL check_function_bodies = off',
      ...schemas
        .filter((schema) => !copy.schemas.includes(schema))
        .map((schema) => `CREATE SCHEMA IF NOT EXISTS ${quote(schema)}`),
      ...source.extensions.map(
        ({ name, schema }) => `CREATE EXTENSION IF NOT EXISTS ${quote(name)} SCHEMA ${quote(schema)} CASCADE`,
      ),
      // A function may take an enum, and a domain's check may call a function.
      ...types.filter(({ form }) => form === 'enum').map(addType),
      ...functions,
      ...types.filter(({ form }) => form !== 'enum').map(addType),
      ...source.tables.flatMap((table) => (counterpart(copy.tables, table) ? [] : createTable(table, fromCatalog))),
      ...lacked
        .toSorted((a, b) => isLate(a) - isLate(b))
        .map(([table, definition]) => addDefinition(table, definition)),
      ...grants(source, copy, schemas),
    ],
  )
}
