import type { Test } from 'tap'
import { defineConfig, defineSink, defineTransform, int, string, type Checkpoint } from '../../sdk/index.ts'

/** What a test sees of a sink, and how it steers it. */
export class Probe {
  readonly id = String(probes.size)
  readonly records = []
  readonly batches = []
  readonly shapes = []
  checkpoint: Checkpoint = []
  opened = 0
  closed = 0
  /** Runs before a batch is kept. If it throws, nothing of the batch is. */
  beforeWrite: (batch, context) => unknown = () => {}
  afterWrite: (batch) => unknown = () => {}
  plan = (shape) => ({ prefix: `${shape.topic}/` })

  constructor() {
    probes.set(this.id, this)
  }

  get values() {
    return this.records.map((record) => record.value ?? record.data)
  }
}

const probes = new Map<string, Probe>()
const config = defineConfig({
  probe: string({ doc: 'Which probe.' }),
  'max.retries': int({ doc: 'The retry budget.', default: null }),
})

function open({ probe: id }, context, storesCheckpoint: boolean) {
  const probe = probes.get(id)!
  probe.opened++
  return {
    ...(storesCheckpoint && { claim: async () => probe.checkpoint }),
    plan: (shape) => (probe.shapes.push(shape), probe.plan(shape)),
    async write(batch) {
      await probe.beforeWrite(batch, context)
      const records = []
      for await (const chunk of batch.chunks()) for (const record of chunk) records.push(record)
      for (const record of records) probe.records.push(record)
      probe.batches.push(records)
      const named = new Set(batch.checkpoint.map(({ topic, partition }) => `${topic}:${partition}`))
      const others = probe.checkpoint.filter(({ topic, partition }) => !named.has(`${topic}:${partition}`))
      probe.checkpoint = JSON.parse(JSON.stringify([...others, ...batch.checkpoint]))
      await probe.afterWrite(batch)
    },
    close: () => void probe.closed++,
  }
}

const retryPolicy = (parsed) =>
  parsed['max.retries'] === null ? {} : { maxRetries: parsed['max.retries'], backoffMs: 5 }

const copiesTables = () => true

export default [
  defineSink({
    name: 'PlainProbe',
    config,
    copiesTables,
    retryPolicy,
    open: (parsed, context) => open(parsed, context, false),
  }),
  defineSink({
    name: 'ExactProbe',
    config,
    copiesTables,
    retryPolicy,
    open: (parsed, context) => open(parsed, context, true),
  }),
  defineSink({
    name: 'EncodingProbe',
    config,
    encoder: (_, plan) => (record, raw) => ({
      target: { topic: record.topic },
      key: plan({ topic: record.topic }).prefix + record.offset,
      data: raw.value ?? '',
    }),
    open: (parsed, context) => open(parsed, context, true),
  }),
  defineTransform({
    name: 'Misbehave',
    config: defineConfig({}),
    create: () => (record) => {
      if (record.value === 'throw') throw new Error('told to throw')
      while (record.value === 'spin');
      // The first records take longest, so later runs finish first.
      if (record.value === 'slow') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300)
      return record.value === 'drop' ? null : record
    },
  }),
]

/** Starts one of the sinks above on string records. */
export async function runProbe(t: Test, sink: string, given: Record<string, string>, probe = new Probe(), worker = {}) {
  const { runConnector } = await import('./connector.ts')
  const strings = { 'key.converter': 'StringConverter', 'value.converter': 'StringConverter' }
  const connectorConfig = { 'connector.class': sink, probe: probe.id, ...strings, ...given }
  const connector = await runConnector(t, connectorConfig, { plugins: ['test/support/probe-sink.ts'], worker })
  return { connector, probe }
}
