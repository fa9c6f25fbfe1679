// Documents as Confluent's and Aiven's sinks write them, so that an index that one of them began can be carried on.
import { BadRecordError, faultKind, getField, headerText, isList, isMap, isStruct } from '../../../sdk/index.ts'
import { messageOf, perText, readableJson, stringifyJson } from '../../../sdk/index.ts'
import type { Encoded, Encoder, Schema, SinkRecord, Value } from '../../../sdk/index.ts'
import { createLines, deleteLine, indexLines, upsertLines, type Version } from '../actions.ts'
import type { IdSource, JavaOptions, Options } from '../options.ts'
import type { InvalidTarget, PlainTarget } from '../target.ts'
import { NO_OBJECT, rowOf, without } from './fields.ts'
import { coordinatesId, keyId, routingOf } from './ids.ts'
import { javaPropertiesOf } from './mapping.ts'
import { TIMESTAMP, timestampOf, withTimestamp } from './stream-source.ts'
import { Place } from './targets.ts'

const INVALID: InvalidTarget = { kind: 'invalid' }

/** Logical types keep their wire form, but for decimals, which keep their digits. */
function json(value: Value, schema: Schema | null, compactsMaps: boolean): string {
  if (typeof value === 'number' && schema?.type === 'float32') return readableJson(value, schema)
  if (isStruct(value) && schema?.type === 'struct') {
    const members = schema.fields.map(
      (field) =>
        `${stringifyJson(field.name)}:${json(getField(value, field.name) ?? null, field.schema, compactsMaps)}`,
    )
    return `{${members.join(',')}}`
  }
  if (isList(value) && schema?.type === 'array') {
    return `[${value.map((item) => json(item, schema.items, compactsMaps)).join(',')}]`
  }
  if (!isMap(value) || schema?.type !== 'map') return stringifyJson(value)
  const isObject = compactsMaps && schema.keys.type === 'string'
  const pairs = [...value].map(([key, item]) => [
    key === null && isObject ? '"null"' : json(key, schema.keys, compactsMaps),
    json(item, schema.values, compactsMaps),
  ])
  if (isObject) return `{${pairs.map((pair) => pair.join(':')).join(',')}}`
  return `[${pairs.map((pair) => `{"key":${pair.join(',"value":')}}`).join(',')}]`
}

function idOf(record: SinkRecord, source: IdSource): string | null {
  if (source !== 'key') return source === 'server' ? null : coordinatesId(record, record.topic)
  if (record.key !== null) return keyId({ value: record.key, schema: record.keySchema })
  throw new BadRecordError("The record has no key to make the document's id of. Set key.ignore=true")
}

function versionOf({ offset, headers }: SinkRecord, header: string | null): Version {
  if (header === null) return [offset, 'external']
  const text = headerText(headers, header)?.trim() ?? ''
  if (/^\d{1,19}$/.test(text) && BigInt(text) < 2n ** 63n) return [BigInt(text), 'external']
  throw new BadRecordError(`The header ${header} must hold the document's version, a whole number from 0`)
}

/** @param throwsInvalid Whether the runtime skips bad records, and so also keeps them as dead letters. */
export function javaEncoder(options: Options, java: JavaOptions, throwsInvalid: boolean): Encoder<PlainTarget> {
  const placeOf = perText((topic) => new Place(java.destination(topic)))

  function encode(record: SinkRecord): Encoded<PlainTarget> | null {
    const { topic, value, valueSchema } = record
    if (value === null && options.onNull === 'fail') {
      throw new BadRecordError('The record is a tombstone, and behavior.on.null.values is fail')
    }
    const place = placeOf(topic)
    const { name: index, isDataStream } = place.destination
    const idSource = java.idSource(topic)
    if (value === null && (options.onNull === 'ignore' || record.key === null || idSource !== 'key')) return null

    const address = { index, id: idOf(record, idSource), routing: routingOf(options.routing, record.key, value) }
    const key = address.id ?? String(record.offset)
    const isVersioned = idSource === 'key' && options.method === 'index' && !isDataStream
    const version = isVersioned ? versionOf(record, java.versionHeader) : null
    if (value === null) return { target: place.target(null, 'delete'), key, data: deleteLine(address, version) }

    if (typeof value === 'string' || value instanceof Uint8Array) throw new BadRecordError(NO_OBJECT)
    const ignoresSchema = java.ignoresSchema(topic)
    const whole = rowOf(value, valueSchema)
    const { fields, schema } = isDataStream && TIMESTAMP in whole.fields ? without(whole, [TIMESTAMP]) : whole
    const source = json(fields, schema, java.compactsMaps || ignoresSchema)
    const target = place.target(whole.schema && !ignoresSchema ? javaPropertiesOf(whole.schema) : null)
    if (isDataStream) {
      const timestamp = timestampOf(whole.fields, whole.schema, options.dataStreams.timestampFields, record)
      return { target, key, data: createLines(address, withTimestamp(source, timestamp)) }
    }
    return {
      target,
      key,
      data: options.method === 'upsert' ? upsertLines(address, source) : indexLines(address, version, source),
    }
  }

  if (!java.dropsInvalid || throwsInvalid) return encode
  return (record) => {
    try {
      return encode(record)
    } catch (error) {
      if (faultKind(error) !== 'bad-record') throw error
      return { target: INVALID, key: '', data: messageOf(error) }
    }
  }
}
