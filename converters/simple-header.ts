import { defineConfig, defineConverter, guessValue, type SchemaAndValue } from '../sdk/index.ts'
import { NOTHING } from './nothing.ts'

const SLOTS = 64
const LONGEST_REMEMBERED = 128

function spells(bytes: Buffer, text: string): boolean {
  if (bytes.length !== text.length) return false
  for (let at = 0; at < text.length; at++) if (bytes[at] !== text.charCodeAt(at)) return false
  return true
}

export const simpleHeaderConverter = defineConverter({
  name: 'org.apache.kafka.connect.storage.SimpleHeaderConverter',
  doc: "Reads a header as UTF-8, and guesses its type from the text. The header's own bytes stay available.",
  roles: ['header'],
  config: defineConfig({}),
  create() {
    // Most headers say the same in every record, as Debezium's four do.
    const recent = Array.from({ length: SLOTS }, () => ({ text: '', guess: guessValue('') }))
    return (bytes): SchemaAndValue => {
      if (bytes === null) return NOTHING
      const slot = (bytes.length * 7 + (bytes[0] ?? 0) * 3 + (bytes[bytes.length - 1] ?? 0)) % SLOTS
      const known = recent[slot]
      if (known && spells(bytes, known.text)) return known.guess
      const text = bytes.toString()
      const guess = guessValue(text)
      if (text.length <= LONGEST_REMEMBERED && spells(bytes, text)) recent[slot] = { text, guess }
      return guess
    }
  },
})
