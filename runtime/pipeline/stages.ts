import {
  BadRecordError,
  BuiltSlots,
  FatalError,
  NULL_SLOT,
  toFault,
  type Converter,
  type ConverterRole,
  type Header,
  type IndexedPredicate,
  type IndexedRecord,
  type IndexedTransform,
  type Indexer,
  type MaybeIndexed,
  type Predicate,
  type SchemaAndValue,
  type SinkRecord,
  type Slot,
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

/** Where a record's key and value lie. A length of -1 stands for null. */
export interface RecordBytes {
  readonly bytes: Buffer
  readonly keyStart: number
  readonly keyLength: number
  readonly valueStart: number
  readonly valueLength: number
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
  readonly transform: IndexedTransform
  readonly predicate: IndexedPredicate | null
}

/** Gives the slot of a key or value. Its `start` is -1 if that is null. */
type PartReader = (...part: Parameters<Indexer>) => Slot | Promise<Slot>

async function createConverter(spec: StagesSpec, role: ConverterRole): Promise<MaybeIndexed<Converter, Indexer>> {
  const { definition, config } = await loadUse('converter', spec[role])
  return definition.create(config, role)
}

async function readAfter(wait: Promise<unknown>, read: PartReader, ...part: Parameters<Indexer>): Promise<Slot> {
  await wait
  return read(...part)
}

function partReader(converter: MaybeIndexed<Converter, Indexer>): PartReader {
  const { indexed } = converter
  if (indexed) {
    const read: PartReader = (bytes, start, end, topic, headers) => {
      const slot = start < 0 ? NULL_SLOT : indexed(bytes, start, end, topic, headers)
      return slot instanceof Promise ? readAfter(slot, read, bytes, start, end, topic, headers) : slot
    }
    return read
  }
  const slots = new BuiltSlots()
  const slotOf = (converted: SchemaAndValue | undefined): Slot => {
    if (!converted) throw new BadRecordError('The converter returned nothing')
    return slots.of(converted.schema, converted.value)
  }
  return (bytes, start, end, topic, headers) => {
    const converted = converter(start < 0 ? null : bytes.subarray(start, end), topic, headers)
    return converted instanceof Promise ? converted.then(slotOf) : slotOf(converted)
  }
}

function isRecord(candidate: unknown): candidate is SinkRecord {
  return typeof (candidate as Partial<SinkRecord> | undefined)?.topic === 'string'
}

function onObjects(transform: Transform, { name, builtIn }: PluginUse): IndexedTransform {
  return (record) => {
    const given = record.build()
    const result: unknown = transform(given)
    if (result === null) return false
    if (!isRecord(result)) throw new FatalError('A transform must return a record or null, and cannot be async')
    const field = builtIn ? undefined : undeclaredField(given, result)
    if (field !== undefined) throw new FatalError(`${name} has added ${field}`, { hint: SCHEMA_HINT })
    record.adopt(result)
    return true
  }
}

async function createStep(spec: TransformSpec): Promise<Step> {
  const [ofTransform, ofPredicate] = [
    await loadUse('transform', spec.transform),
    spec.predicate && (await loadUse('predicate', spec.predicate)),
  ]
  const transform: MaybeIndexed<Transform, IndexedTransform> = await ofTransform.definition.create(ofTransform.config)
  const predicate: MaybeIndexed<Predicate, IndexedPredicate> | null =
    ofPredicate && (await ofPredicate.definition.create(ofPredicate.config))
  return {
    spec,
    transform: transform.indexed ?? onObjects(transform, spec.transform),
    predicate: predicate && (predicate.indexed ?? ((record) => predicate(record.build()))),
  }
}

/** Converts and transforms records, with plugins of either style. Every method throws a {@link StageError} and nothing else. */
export class Stages {
  readonly #spec: StagesSpec
  readonly #readKey: PartReader
  readonly #readValue: PartReader
  readonly #readHeader: Converter
  readonly #steps: readonly Step[]

  private constructor(spec: StagesSpec, converters: Record<ConverterRole, Converter>, steps: readonly Step[]) {
    this.#spec = spec
    this.#readKey = partReader(converters.key)
    this.#readValue = partReader(converters.value)
    this.#readHeader = converters.header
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
        const converted = this.#readHeader(bytes, topic, [])
        if (converted instanceof Promise) throw new FatalError('A header converter must not return a promise')
        return { key, schema: converted.schema, value: converted.value, bytes }
      })
    } catch (error) {
      throw new StageError('HEADER_CONVERTER', this.#spec.header.name, error)
    }
  }

  /** Gives a record that has its topic and headers its key and value. There is a promise only if a converter has to wait. */
  convert(record: IndexedRecord, from: RecordBytes): Promise<void> | undefined {
    const key = this.#read('key', this.#readKey, record, from.bytes, from.keyStart, from.keyLength)
    if (key instanceof Promise) return key.then((waited) => this.#withKey(record, from, waited))
    return this.#withKey(record, from, key)
  }

  /** Says whether the record is kept. */
  transform(record: IndexedRecord): boolean {
    const steps = this.#steps
    for (let index = 0; index < steps.length; index++) {
      const { spec, transform, predicate } = steps[index] as Step
      let running = spec.predicate ?? spec.transform
      try {
        if (predicate && predicate(record) === spec.negate) continue
        running = spec.transform
        if (!transform(record)) return false
      } catch (error) {
        throw new StageError('TRANSFORMATION', running.name, error)
      }
    }
    return true
  }

  #withKey(record: IndexedRecord, from: RecordBytes, key: Slot): Promise<void> | undefined {
    record.key = key
    record.keySchema = key.schema
    const value = this.#read('value', this.#readValue, record, from.bytes, from.valueStart, from.valueLength)
    if (value instanceof Promise) return value.then((waited) => setValue(record, waited))
    setValue(record, value)
    return undefined
  }

  #read(
    role: 'key' | 'value',
    read: PartReader,
    { topic, headers }: IndexedRecord,
    bytes: Buffer,
    start: number,
    length: number,
  ): Slot | Promise<Slot> {
    try {
      const slot = read(bytes, length < 0 ? -1 : start, start + length, topic, headers)
      return slot instanceof Promise ? this.#blaming(role, slot) : slot
    } catch (error) {
      throw this.#converterError(role, error)
    }
  }

  #blaming(role: 'key' | 'value', slot: Promise<Slot>): Promise<Slot> {
    return slot.catch((error: unknown) => {
      throw this.#converterError(role, error)
    })
  }

  #converterError(role: 'key' | 'value', error: unknown): StageError {
    return new StageError(role === 'key' ? 'KEY_CONVERTER' : 'VALUE_CONVERTER', this.#spec[role].name, error)
  }
}

function setValue(record: IndexedRecord, value: Slot): void {
  record.value = value
  record.valueSchema = value.schema
}
