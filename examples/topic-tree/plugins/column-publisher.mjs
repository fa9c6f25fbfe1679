import { defineConfig, defineTopicPublisher, getField, list, parseJson, stringifyJson } from 'penstock/sdk'

export default defineTopicPublisher({
  name: 'ColumnPublisher',
  doc: 'Publishes each row as usual, and some of its columns one level below it.',
  config: defineConfig({ columns: list({ doc: 'The columns that get a topic of their own.' }) }),
  create: ({ columns }) => ({
    async process(update, { path, operation, publish, remove, removeChildren }) {
      if (operation === 'truncate') return removeChildren(path)
      if (update === null)
        return [path, ...columns.map((column) => `${path}/${column}`)].forEach((gone) => remove(gone))
      publish(path, update)
      // JSON.parse would round long numbers.
      const row = parseJson(update)
      for (const column of columns) {
        const value = getField(row, column)
        if (value !== undefined) publish(`${path}/${column}`, stringifyJson(value))
      }
    },
  }),
})
