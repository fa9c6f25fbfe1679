import { defineConfig, defineTransform, indexedTransform } from '../sdk/index.ts'
import { itemList, KAFKA_PACKAGE } from './settings.ts'

export const dropHeaders = defineTransform({
  name: `${KAFKA_PACKAGE}.DropHeaders`,
  doc: 'Removes every header that has one of the names.',
  config: defineConfig({ headers: itemList({ doc: 'The names of the headers to remove.' }) }),
  create(config) {
    const dropped = new Set(config.headers)
    return indexedTransform((record) => {
      if (record.headers.length > 0) record.headers = record.headers.filter(({ key }) => !dropped.has(key))
      return true
    })
  },
})
