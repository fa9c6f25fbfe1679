import { avroStream } from './avro.ts'
import { jsonStream } from './json.ts'

export const STREAMS = {
  'JSON with a schema': (random) => jsonStream(random, true),
  'JSON with no schema': (random) => jsonStream(random, false),
  Avro: avroStream,
}
