import { defineConfig, defineSink } from '../../../sdk/index.ts'

/** Each record's value is its shape. */
export default defineSink({
  name: 'PlanningSink',
  doc: 'Asks for a plan for every record.',
  config: defineConfig({}),
  encoder: (_, plan) => (record) => ({ target: plan(record.value), key: '', data: '' }),
  open: () => ({ write: () => undefined }),
})
