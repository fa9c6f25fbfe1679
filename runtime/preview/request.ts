import { asConfig, asObject, asWholeNumber, invalid } from '../worker/documents.ts'
import type { PreviewRecord, PreviewRequest } from './contract.ts'

const MAX_RECORDS = 1000
const MAX_SAMPLE = 100
const DEFAULT_SAMPLE = 10

const RECORD_FIELDS = ['topic', 'partition', 'offset', 'timestamp', 'key', 'value', 'headers']

function refuseUnknown(object: object, known: readonly string[], what: string): void {
  const unknown = Object.keys(object).find((name) => !known.includes(name))
  if (unknown !== undefined) throw invalid(`${what} has the field "${unknown}". Expected ${known.join(', ')}.`)
}

function bytesOf(value: unknown, what: string): Uint8Array | null {
  if (value === undefined || value === null) return null
  if (typeof value === 'string') return new TextEncoder().encode(value)
  const { base64, ...others } = value as { base64?: unknown }
  if (typeof base64 !== 'string' || Object.keys(others).length > 0) {
    throw invalid(`${what} must be text, null or {"base64": "..."}. Give JSON content as text.`)
  }
  const bytes = Buffer.from(base64, 'base64')
  const unpadded = (text: string): string => text.replace(/={1,2}$/, '')
  if (unpadded(bytes.toString('base64')) !== unpadded(base64)) throw invalid(`${what} is not valid base64`)
  return new Uint8Array(bytes)
}

function headersOf(value: unknown, what: string): PreviewRecord['headers'] {
  if (typeof value !== 'object') throw invalid(`${what} must be a list of [name, value]`)
  const pairs: unknown[] = Array.isArray(value) ? value : Object.entries(value ?? {})
  return pairs.map((pair, index) => {
    const [key, content] = Array.isArray(pair) && pair.length === 2 ? (pair as unknown[]) : []
    if (typeof key !== 'string') throw invalid(`${what}[${index}] must be [name, value]`)
    return { key, value: bytesOf(content, `${what}[${index}]`) }
  })
}

function recordOf(given: unknown, index: number): PreviewRecord {
  const what = `records[${index}]`
  const record = asObject(given, what)
  refuseUnknown(record, RECORD_FIELDS, what)
  const { topic = 'preview', partition = 0, offset = index, timestamp = null, headers = null } = record
  if (typeof topic !== 'string') throw invalid(`${what}.topic must be text`)
  const ms = timestamp === null ? null : asWholeNumber(timestamp, `${what}.timestamp`, 0, Number.MAX_SAFE_INTEGER)
  return {
    topic,
    partition: Number(asWholeNumber(partition, `${what}.partition`, 0, 2 ** 31 - 1)),
    offset: asWholeNumber(offset, `${what}.offset`, 0, 2n ** 63n - 1n),
    timestamp: ms === null ? null : Number(ms),
    key: bytesOf(record.key, `${what}.key`),
    value: bytesOf(record.value, `${what}.value`),
    headers: headersOf(headers, `${what}.headers`),
  }
}

function recordsOf(records: unknown): PreviewRecord[] {
  if (!Array.isArray(records)) throw invalid('"records" must be a list')
  if (records.length > MAX_RECORDS) throw invalid(`A preview takes at most ${MAX_RECORDS} records`)
  return records.map(recordOf)
}

/** Reads `{config, records}` or `{config, limit}`. A `name` may stand beside them, as when creating a connector. */
export function asPreviewRequest(body: unknown): PreviewRequest {
  const request = asObject(body, 'The request')
  refuseUnknown(request, ['config', 'records', 'limit', 'before', 'name', 'initial_state'], 'The request')
  const { name, records = null, limit = DEFAULT_SAMPLE, before = false } = request
  const showsBefore = before === true || before === 'true'
  if (!showsBefore && before !== false && before !== 'false') throw invalid('"before" must be true or false')
  return {
    config: { name: typeof name === 'string' ? name : 'preview', ...asConfig(asObject(request.config, '"config"')) },
    records: records === null ? null : recordsOf(records),
    limit: Number(asWholeNumber(limit, '"limit"', 1, MAX_SAMPLE)),
    showsBefore,
  }
}
