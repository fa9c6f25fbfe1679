import {
  BadRecordError,
  compileJavaDateFormat,
  defineConfig,
  defineTransform,
  indexedTransform,
  perText,
  string,
  type JavaDateFormat,
} from '../sdk/index.ts'
import { KAFKA_PACKAGE } from './settings.ts'

export const timestampRouter = defineTransform({
  name: `${KAFKA_PACKAGE}.TimestampRouter`,
  doc: "Puts the record's timestamp into its topic's name. Offsets stay under the original name.",
  config: defineConfig({
    'topic.format': string({ doc: 'The new name, with ${topic} and ${timestamp}.', default: '${topic}-${timestamp}' }),
    'timestamp.format': string({ doc: 'A SimpleDateFormat pattern, in UTC.', default: 'yyyyMMdd' }),
  }),
  create(config) {
    // As in Java, a malformed pattern fails the records and not the config.
    let format: JavaDateFormat | undefined
    const namerOf = perText((topic) => {
      const pieces = config['topic.format'].split('${topic}').join(topic).split('${timestamp}')
      // Handing out the same string spares later stages from hashing a new one for each record.
      return perText((time) => pieces.join(time), 16)
    })
    // Only the letter S prints less than a second.
    const tickMs = config['timestamp.format'].includes('S') ? 1 : 1000
    let [lastTick, time] = [NaN, '']
    return indexedTransform((record) => {
      if (record.timestamp === null) throw new BadRecordError('The record has no timestamp to route by')
      format ??= compileJavaDateFormat(config['timestamp.format'])
      const tick = Math.floor(record.timestamp / tickMs)
      if (tick !== lastTick) [lastTick, time] = [tick, format.format(record.timestamp)]
      record.topic = namerOf(record.topic)(time)
      return true
    })
  },
})
