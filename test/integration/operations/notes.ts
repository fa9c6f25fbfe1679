import type { Test } from 'tap'
import { connectKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'

/** A topic of plain JSON, a table whose text takes five characters, and the config that joins them. */
export async function shortNotes(t: Test) {
  const [kafka, db] = [await connectKafka(t), await freshDatabase(t)]
  const topic = await kafka.topic()
  await db.query('CREATE TABLE notes (id int PRIMARY KEY, text varchar(5))')
  return {
    kafka,
    db,
    topic,
    send: (...rows: [number, string][]) =>
      kafka.produce(
        topic,
        rows.map(([id, text]) => ({ value: JSON.stringify({ id, text }) })),
      ),
    rows: () => db.value("SELECT string_agg(id || ' ' || text, ', ' ORDER BY id) FROM notes"),
    config: {
      'connector.class': 'PostgresSink',
      'connection.url': db.url,
      topics: topic,
      'value.converter': 'JsonConverter',
      'value.converter.schemas.enable': 'false',
      transforms: 'route',
      'transforms.route.type': 'RegexRouter',
      'transforms.route.regex': '.+',
      'transforms.route.replacement': 'notes',
      'errors.tolerance': 'all',
      'errors.deadletterqueue.topic.name': `${topic}-dead`,
      'errors.deadletterqueue.context.headers.enable': 'true',
    },
  }
}
