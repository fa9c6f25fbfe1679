import { defineSink, type Sink, type SinkContext } from '../../sdk/index.ts'
import { hbaseConfig, type HBaseConfig } from './config.ts'
import { confluentConfig } from './confluent.ts'
import { describe, placeOf } from './describe.ts'
import type { Item } from './writer.ts'

const BYTES = 'org.apache.kafka.connect.converters.ByteArrayConverter'

async function open(config: HBaseConfig, context: SinkContext): Promise<Sink<Item>> {
  return (await import('./sink.ts')).HBaseSink.open(config, context)
}

export const hbaseSink = defineSink({
  name: 'HBaseSink',
  doc: "Keeps every message as a version of its key's row in HBase, or writes a column for each field.",
  config: hbaseConfig,
  borrowsBytes: true,
  // An archive takes any bytes, whatever converters the worker has.
  connectorDefaults: { 'key.converter': BYTES, 'value.converter': BYTES },
  copiesTables: (config) => config['value.format'] === 'columns',
  encoder: async (config) => (await import('./encoder.ts')).createEncoder(config, true),
  open,
  describe,
  rowOf: placeOf,
})

export const confluentSink = defineSink({
  name: 'io.confluent.connect.hbase.HBaseSinkConnector',
  doc: "HBaseSink with a column for each field, under the keys and defaults of Confluent's HBase sink.",
  config: confluentConfig,
  standsInForJava: true,
  borrowsBytes: true,
  encoder: async (config) => (await import('./encoder.ts')).createEncoder(config, false),
  open,
  describe,
  rowOf: placeOf,
})

export default [hbaseSink, confluentSink]
