import { BadRecordError, defineConfig, defineTransform, indexedTransform, oneOf } from '../sdk/index.ts'

export const tombstoneHandler = defineTransform({
  name: 'io.confluent.connect.transforms.TombstoneHandler',
  aliases: ['io.aiven.kafka.connect.transforms.TombstoneHandler'],
  doc: 'Drops or refuses each record whose value is null.',
  config: defineConfig({
    behavior: oneOf(['warn', 'ignore', 'drop_warn', 'drop_silent', 'fail'], {
      doc: 'With fail such a record is a bad one. Otherwise it is dropped and counted, and nothing is logged.',
      default: 'warn',
    }),
  }),
  create: ({ behavior }) =>
    indexedTransform((record) => {
      if (!record.value.isNull) return true
      if (behavior === 'fail') throw new BadRecordError('The record is a tombstone, and behavior is fail')
      return false
    }),
})
