// A plugin of each kind, twice: with objects, and with slots.
import {
  BuiltSlots,
  defineConfig,
  defineConverter,
  definePredicate,
  defineSink,
  defineTransform,
} from '../../../sdk/index.ts'
import { indexedConverter, indexedEncoder, indexedPredicate, indexedTransform, parseJson } from '../../../sdk/index.ts'
import { readableJson, writeReadableJson } from '../../../sdk/index.ts'

const config = defineConfig({})
const open = () => ({ async write() {}, close() {} })
const counted = (value) => ({ ...value, visits: (value.visits ?? 0n) + 1n })

export default [
  defineConverter({
    name: 'ObjectConverter',
    config,
    create: () => async (bytes) => ({ schema: null, value: bytes && parseJson(bytes) }),
  }),
  defineConverter({
    name: 'IndexedConverter',
    config,
    create() {
      const slots = new BuiltSlots()
      let isReady = false
      return indexedConverter((bytes, start, end) =>
        isReady
          ? slots.of(null, parseJson(bytes.subarray(start, end)))
          : Promise.resolve().then(() => (isReady = true)),
      )
    },
  }),
  definePredicate({ name: 'ObjectPredicate', config, create: () => (record) => record.value?.state === 'paid' }),
  definePredicate({
    name: 'IndexedPredicate',
    config,
    create: () => indexedPredicate((record) => record.value.field('state').text() === 'paid'),
  }),
  defineTransform({
    name: 'ObjectTransform',
    config,
    create: () => (record) => (record.value.id === 4n ? null : { ...record, value: counted(record.value) }),
  }),
  defineTransform({
    name: 'IndexedTransform',
    config,
    create() {
      const slots = new BuiltSlots()
      return indexedTransform((record) => {
        record.value = slots.of(null, counted(record.value.value()))
        return record.value.field('id').whole() !== 4n
      })
    },
  }),
  defineSink({
    name: 'ObjectSink',
    config,
    open,
    encoder: () => (record) => ({
      target: null,
      key: readableJson(record.key, null),
      data: readableJson(record.value, null),
    }),
  }),
  defineSink({
    name: 'IndexedSink',
    config,
    open,
    encoder: () =>
      indexedEncoder(({ key, value }, output) => {
        const start = output.at
        writeReadableJson(value, null, output)
        output.addUnder(null, readableJson(key.value(), null), start)
      }),
  }),
]
