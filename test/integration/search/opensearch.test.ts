import t from 'tap'
import { connectKafka } from '../../support/kafka.ts'
import { TestSearch } from '../../support/search.ts'
import { anyServer } from '../../support/services.ts'
import { changeEvents } from './changes.ts'
import { acceptance, dataStreams, plainRecords } from './documents.ts'
import { fabricStreams } from './fabric.ts'

const server = new TestSearch(await anyServer(t, 'opensearch'))
const kafka = await connectKafka(t)

for (const suite of [acceptance, changeEvents, plainRecords, dataStreams, fabricStreams]) suite(t, server, kafka)
