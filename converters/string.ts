import { defineConfig, defineConverter, harmlessKeys, string, type Schema } from '../sdk/index.ts'
import { charsetDecoder } from './charsets.ts'

const schema: Schema = { type: 'string', optional: true }

export const stringConverter = defineConverter({
  name: 'org.apache.kafka.connect.storage.StringConverter',
  doc: 'Reads the bytes as text.',
  roles: ['key', 'value', 'header'],
  config: defineConfig({
    'converter.encoding': string({
      default: 'UTF-8',
      doc: 'The character set of the text.',
      check: (name) => {
        charsetDecoder(name)
        return undefined
      },
    }),
    ...harmlessKeys(['schemas.enable'], "It is JsonConverter's."),
  }),
  create(config) {
    const decode = charsetDecoder(config['converter.encoding'])
    return (bytes) => ({ schema, value: bytes === null ? null : decode(bytes) })
  },
})
