import { defineConfig, defineTransform, guessValue, indexedTransform, string, type Header } from '../sdk/index.ts'
import { KAFKA_PACKAGE } from './settings.ts'

export const insertHeader = defineTransform({
  name: `${KAFKA_PACKAGE}.InsertHeader`,
  doc: 'Appends a header with a fixed value.',
  config: defineConfig({
    header: string({ doc: 'The name of the header.' }),
    'value.literal': string({ doc: 'Its value. The type is guessed, as SimpleHeaderConverter would.' }),
  }),
  create(config) {
    const literal = config['value.literal']
    // The bytes let a sink write 007 as it was typed, though the value is the number 7.
    const header: Header = { key: config.header, ...guessValue(literal), bytes: Buffer.from(literal) }
    return indexedTransform((record) => {
      record.headers = [...record.headers, header]
      return true
    })
  },
})
