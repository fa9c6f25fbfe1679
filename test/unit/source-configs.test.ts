// Whoever copies a source config from the docs must get an equal copy.
import { readdirSync, readFileSync } from 'node:fs'
import t from 'tap'
import { FAITHFUL_SOURCE } from '../support/mirror.ts'

const root = new URL('../../', import.meta.url)
const guides = readdirSync(new URL('docs/guides', root)).map((name) => `docs/guides/${name}`)

for (const file of [...guides, 'README.md', 'docker/example/debezium.json']) {
  const configs = readFileSync(new URL(file, root), 'utf8').match(/\{[^{}]*postgresql\.PostgresConnector[^{}]*\}/g)
  // An outbox's events are the application's own, and no copy of a table.
  for (const config of configs?.filter((text) => !text.includes('EventRouter')) ?? []) {
    t.has(JSON.parse(config), FAITHFUL_SOURCE, file)
  }
}
