// The statements that create an enum, a domain, a composite or a range on the copy, or follow a change to one.
import { literal, quote, quoteTable } from '../names.ts'
import { collate, typeOf } from './columns.ts'
import type { TypeDescription } from './description.ts'
import type { Fragments } from './fragments.ts'
import { moveStatements, vanished } from './objects.ts'

type Versions = readonly [before: TypeDescription | null, after: TypeDescription, current: TypeDescription]

export function createType(type: TypeDescription, sql: Fragments): string {
  const name = quoteTable(type)
  if (type.form === 'enum') {
    return `CREATE TYPE ${name} AS ENUM (${type.labels.map(({ label }) => literal(label)).join(', ')})`
  }
  if (type.form === 'composite') {
    const attributes = type.columns.map((column) => `${quote(column.name)} ${typeOf(column, sql)}`)
    return `CREATE TYPE ${name} AS (${attributes.join(', ')})`
  }
  const base = sql.type(type.base ?? '')
  if (type.form === 'range') return `CREATE TYPE ${name} AS RANGE (SUBTYPE = ${base})`
  const value = type.expression === null ? null : sql.default(type.expression)
  const rules = `${value === null ? '' : ` DEFAULT ${value}`}${type.isNotNull ? ' NOT NULL' : ''}`
  return `CREATE DOMAIN ${name} AS ${base}${collate(type.collation)}${rules}`
}

function labelStatements([before, after, current]: Versions): string[] {
  const alter = `ALTER TYPE ${quoteTable(after)}`
  const held = new Set(current.labels.map(({ label }) => label))
  // From the last to the first, so that the one which a new label goes before is there by then.
  return after.labels.toReversed().flatMap(({ oid, label }, index, reversed) => {
    if (held.has(label)) return []
    const earlier = before?.labels.find((old) => old.oid === oid)?.label
    if (earlier !== undefined && held.has(earlier))
      return `${alter} RENAME VALUE ${literal(earlier)} TO ${literal(label)}`
    const next = reversed[index - 1]
    return `${alter} ADD VALUE ${literal(label)}${next ? ` BEFORE ${literal(next.label)}` : ''}`
  })
}

function attributeStatements([before, after, current]: Versions, sql: Fragments): string[] {
  const alter = `ALTER TYPE ${quoteTable(after)}`
  const held = new Set(current.columns.map(({ name }) => name))
  const dropped = (before?.columns ?? []).filter(
    ({ number, name }) => !after.columns.some((column) => column.number === number) && held.delete(name),
  )
  return [
    ...dropped.map(({ name }) => `${alter} DROP ATTRIBUTE ${quote(name)}`),
    ...after.columns.flatMap((column) => {
      if (held.has(column.name)) return []
      const earlier = before?.columns.find(({ number }) => number === column.number)
      return earlier
        ? `${alter} RENAME ATTRIBUTE ${quote(earlier.name)} TO ${quote(column.name)}`
        : `${alter} ADD ATTRIBUTE ${quote(column.name)} ${typeOf(column, sql)}`
    }),
  ]
}

function domainStatements([before, after, current]: Versions, sql: Fragments): string[] {
  const isDue = (key: 'expression' | 'isNotNull'): boolean =>
    before?.[key] !== after[key] && current[key] !== after[key]
  const value = after.expression === null ? null : sql.default(after.expression)
  const actions = [
    ...vanished(before?.constraints ?? [], after.constraints, current.constraints).map(({ name, newName }) =>
      newName === undefined
        ? `DROP CONSTRAINT ${quote(name)}`
        : `RENAME CONSTRAINT ${quote(name)} TO ${quote(newName)}`,
    ),
    ...(isDue('expression') ? [value === null ? 'DROP DEFAULT' : `SET DEFAULT ${value}`] : []),
    ...(isDue('isNotNull') ? [`${after.isNotNull ? 'SET' : 'DROP'} NOT NULL`] : []),
  ]
  return actions.map((action) => `ALTER DOMAIN ${quoteTable(after)} ${action}`)
}

export function alterType(versions: Versions, sql: Fragments): string[] {
  const [, after, current] = versions
  return [
    ...moveStatements('TYPE', current, after),
    ...labelStatements(versions),
    ...attributeStatements(versions, sql),
    ...domainStatements(versions, sql),
  ]
}
