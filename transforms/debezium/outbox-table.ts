import {
  BadRecordError,
  fieldSchema,
  perSchema,
  perText,
  setField,
  type Field,
  type Header,
  type Schema,
  type SchemaAndValue,
  type Struct,
  type StructSchema,
} from '../../sdk/index.ts'
import { topLevel } from '../fields/path.ts'
import { fieldReader, type FieldReader } from '../fields/reader.ts'
import { fieldLabel, kindOf, structSchema } from '../fields/structs.ts'
import { readPlacement, type OutboxConfig } from './outbox-config.ts'

const TICKS_PER_MS = new Map<string | undefined, bigint>([
  ['io.debezium.time.Timestamp', 1n],
  ['io.debezium.time.MicroTimestamp', 1000n],
  ['io.debezium.time.NanoTimestamp', 1_000_000n],
])

type Placed = FieldReader & Field

/** Reads the events of an outbox table that has one schema. */
export class OutboxTable {
  readonly key: FieldReader
  readonly payload: FieldReader
  readonly #schema: StructSchema
  readonly #config: OutboxConfig
  readonly #route: FieldReader
  readonly #timestamp: FieldReader | null
  readonly #version: FieldReader | null
  readonly #headers: readonly Placed[]
  /** `null` if the value is the bare payload. */
  readonly #envelopeFields: readonly Placed[] | null
  readonly #envelopeSchemas = perSchema((payload: Schema) =>
    perText((label) => this.#envelopeSchema(payload, label), 256),
  )

  constructor(schema: StructSchema, config: OutboxConfig) {
    this.#schema = schema
    this.#config = config
    this.key = this.#column(config['table.field.event.key'])
    this.payload = this.#column(config['table.field.event.payload'])
    this.#route = this.#column(config['route.by.field'])
    const timestamp = config['table.field.event.timestamp']
    this.#timestamp = timestamp === null ? null : this.#column(timestamp)

    const placements = config['table.fields.additional.placement'].map(readPlacement)
    const mayBeMissing =
      config['table.field.additional.missing'] === 'ignore' || !config['table.fields.additional.error.on.missing']
    const placedIn = (wanted: string): Placed[] =>
      placements
        .filter(({ place, column }) => place === wanted && (!mayBeMissing || this.#spellingOf(column) !== undefined))
        .map(({ column, alias }) => ({ ...this.#column(column), name: alias }))
    this.#headers = [{ ...this.#column(config['table.field.event.id']), name: 'id' }, ...placedIn('header')]
    this.#envelopeFields = placements.some(({ place }) => place === 'envelope') ? placedIn('envelope') : null
    const version = config['table.field.event.schema.version']
    this.#version = version === null || this.#envelopeFields === null ? null : this.#column(version)
  }

  routeOf(row: Struct): string {
    const route = this.#route.read(row)
    if (typeof route === 'string') return route
    throw new BadRecordError(`${fieldLabel(this.#config['route.by.field'])} must be text, but it is ${kindOf(route)}`)
  }

  /** `null` if no column gives it. */
  timestampOf(row: Struct): bigint | null {
    const ticks = this.#timestamp?.read(row) ?? null
    if (ticks === null) return null
    const ticksPerMs = TICKS_PER_MS.get(this.#timestamp?.schema.name)
    if (ticksPerMs !== undefined && typeof ticks === 'bigint') return ticks / ticksPerMs
    throw new BadRecordError('The column in table.field.event.timestamp must be a timestamp with no time zone')
  }

  headersOf(row: Struct): Header[] {
    return this.#headers.map(({ name, schema, read }) => ({ key: name, schema, value: read(row) }))
  }

  /** The payload itself, or an envelope around it if any column is placed there. */
  valueOf(row: Struct, payload: SchemaAndValue & { readonly schema: Schema }): SchemaAndValue {
    if (this.#envelopeFields === null) return payload
    const value: Struct = { payload: payload.value }
    for (const { name, read } of this.#envelopeFields) setField(value, name, read(row))
    const version = this.#version?.read(row)
    const label = `${typeof version === 'number' ? version : ''}:${this.routeOf(row)}`
    return { schema: this.#envelopeSchemas(payload.schema)(label), value }
  }

  /** Oracle gives names in capitals. */
  #spellingOf(name: string): string | undefined {
    return [name, name.toUpperCase()].find((spelling) => fieldSchema(this.#schema, spelling))
  }

  #column(name: string): FieldReader {
    const path = topLevel(this.#spellingOf(name) ?? name)
    return fieldReader(this.#schema, path, this.#config['replace.null.with.default'], 'The outbox table')
  }

  /** @param label The version, if there is one, then a colon and the route. */
  #envelopeSchema(payload: Schema, label: string): StructSchema {
    const colon = label.indexOf(':')
    const route = label.slice(colon + 1)
    const placed = (this.#envelopeFields ?? []).map(({ name, schema }) => ({ name, schema }))
    return {
      ...structSchema([{ name: 'payload', schema: payload }, ...placed]),
      name: this.#schema.name?.replace(/[^.]*$/, (last) => `${route}.${last}`) ?? route,
      ...(colon > 0 && { version: Number(label.slice(0, colon)) }),
    }
  }
}
