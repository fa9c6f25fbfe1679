import type { SchemaAndValue } from '../sdk/index.ts'

/** What most converters make of a tombstone. */
export const NOTHING: SchemaAndValue = Object.freeze({ schema: null, value: null })
