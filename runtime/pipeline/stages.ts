import {
  BadRecordError,
  FatalError,
  toFault,
  type Converter,
  type ConverterRole,
  type Header,
  type Predicate,
  type RawRecord,
  type SchemaAndValue,
  type SinkRecord,
  type TopicPartition,
  type Transform,
} from '../../sdk/index.ts'
import { undeclaredField } from '../../sdk/host/undeclared-field.ts'
import type { RecordFailure, Stage } from '../transactions/contract.ts'
import { loadUse, type PluginUse } from './plugin-use.ts'

export interface TransformSpec {
  readonly transform: PluginUse
  readonly predicate: PluginUse | null
  readonly negate: boolean
}

/** A connector's converters and transforms, as plain data. */
export interface StagesSpec {
  readonly key: PluginUse
  readonly value: PluginUse
  readonly header: PluginUse
  readonly transforms: readonly TransformSpec[]
}

export interface RawHeader {
  readonly key: string
  readonly value: Buffer | null
}

/** A record as it comes out of Kafka, less its headers. */
export interface IncomingRecord extends RawRecord {
  readonly offset: bigint
  readonly timestamp: number | null
}

/** What a stage throws: the plugin's error, with the stage and the plugin that it came from. */
export class StageError extends Error {
  readonly failure: RecordFailure

  constructor(stage: Stage, plugin: string, cause: unknown) {
    const fault = toFault(cause, 'bad-record')
    super(fault.message, { cause })
    this.failure = { stage, plugin, fault }
  }
}

const SCHEMA_HINT = 'Have the transform add the field to the schema too, or set the schema to null.'

interface Step {
  readonly spec: TransformSpec
  readonly transform: Transform
  readonly predicate: Predicate | null
}

async function createConverter(spec: StagesSpec, role: ConverterRole): Promise<Converter> {
  const { definition, config } = await loadUse('converter', spec[role])
  return definition.create(config, role)
}

async function createStep(spec: TransformSpec): Promise<Step> {
  const transform = await loadUse('transform', spec.transform)
  const predicate = spec.predicate && (await loadUse('predicate', spec.predicate))
  return {
    spec,
    transform: await transform.definition.create(transform.config),
    predicate: predicate && (await predicate.definition.create(predicate.config)),
  }
}

/** Converts and transforms records. Every method throws a {@link StageError} and nothing else. */
export class Stages {
  readonly #spec: StagesSpec
  readonly #converters: Record<ConverterRole, Converter>
  readonly #steps: readonly Step[]

  private constructor(spec: StagesSpec, converters: Record<ConverterRole, Converter>, steps: readonly Step[]) {
    this.#spec = spec
    this.#converters = converters
    this.#steps = steps
  }

  static async create(spec: StagesSpec): Promise<Stages> {
    const converters = {
      key: await createConverter(spec, 'key'),
      value: await createConverter(spec, 'value'),
      header: await createConverter(spec, 'header'),
    }
    return new Stages(spec, converters, await Promise.all(spec.transforms.map(createStep)))
  }

  convertHeaders(headers: readonly RawHeader[], topic: string): Header[] {
    try {
      return headers.map(({ key, value: bytes }) => {
        const converted = this.#converters.header(bytes, topic, [])
        if (converted instanceof Promise) throw new FatalError('A header converter must not return a promise')
        return { key, schema: converted.schema, value: converted.value, bytes }
      })
    } catch (error) {
      throw new StageError('HEADER_CONVERTER', this.#spec.header.name, error)
    }
  }

  /** Gives a promise only when a converter has to wait. */
  convert(origin: TopicPartition, raw: IncomingRecord, headers: readonly Header[]): SinkRecord | Promise<SinkRecord> {
    const key = this.#convertPart('key', raw.key, origin.topic, headers)
    if (key instanceof Promise) return key.then((waited) => this.#withValue(origin, raw, headers, waited))
    return this.#withValue(origin, raw, headers, key)
  }

  /** Gives `null` if a transform drops the record. */
  transform(converted: SinkRecord): SinkRecord | null {
    let record = converted
    for (const { spec, transform, predicate } of this.#steps) {
      let running = spec.predicate ?? spec.transform
      try {
        if (predicate && predicate(record) === spec.negate) continue
        running = spec.transform
        const result: unknown = transform(record)
        if (result === null) return null
        if (!isRecord(result)) throw new FatalError('A transform must return a record or null, and cannot be async')
        const field = running.builtIn ? undefined : undeclaredField(record, result)
        if (field !== undefined) throw new FatalError(`${running.name} has added ${field}`, { hint: SCHEMA_HINT })
        record = result
      } catch (error) {
        throw new StageError('TRANSFORMATION', running.name, error)
      }
    }
    return record
  }

  #withValue(
    origin: TopicPartition,
    raw: IncomingRecord,
    headers: readonly Header[],
    key: SchemaAndValue,
  ): SinkRecord | Promise<SinkRecord> {
    const value = this.#convertPart('value', raw.value, origin.topic, headers)
    if (value instanceof Promise) return value.then((waited) => assemble(origin, raw, headers, key, waited))
    return assemble(origin, raw, headers, key, value)
  }

  #convertPart(
    role: 'key' | 'value',
    bytes: Buffer | null,
    topic: string,
    headers: readonly Header[],
  ): SchemaAndValue | Promise<SchemaAndValue> {
    try {
      const { key, value } = this.#converters
      const converted = (role === 'key' ? key(bytes, topic, headers) : value(bytes, topic, headers)) as
        ReturnType<Converter> | undefined
      if (!converted) throw new BadRecordError('The converter returned nothing')
      if (!(converted instanceof Promise)) return converted
      return converted.catch((error: unknown) => {
        throw this.#converterError(role, error)
      })
    } catch (error) {
      throw this.#converterError(role, error)
    }
  }

  #converterError(role: 'key' | 'value', error: unknown): StageError {
    return new StageError(role === 'key' ? 'KEY_CONVERTER' : 'VALUE_CONVERTER', this.#spec[role].name, error)
  }
}

function isRecord(candidate: unknown): candidate is SinkRecord {
  return typeof (candidate as Partial<SinkRecord> | undefined)?.topic === 'string'
}

function assemble(
  origin: TopicPartition,
  raw: IncomingRecord,
  headers: readonly Header[],
  key: SchemaAndValue,
  value: SchemaAndValue,
): SinkRecord {
  return {
    topic: origin.topic,
    partition: origin.partition,
    offset: raw.offset,
    origin,
    timestamp: raw.timestamp,
    key: key.value,
    keySchema: key.schema,
    value: value.value,
    valueSchema: value.schema,
    headers,
  }
}
