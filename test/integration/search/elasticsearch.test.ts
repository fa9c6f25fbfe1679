import t from 'tap'
import { connectKafka } from '../../support/kafka.ts'
import { TestSearch } from '../../support/search.ts'
import { anyServer } from '../../support/services.ts'
import { connections } from './connections.ts'
import { dataStreams, debeziumStreams, plainRecords } from './documents.ts'
import { fabricStreams } from './fabric.ts'

const server = new TestSearch(await anyServer(t, 'elasticsearch'))
const kafka = await connectKafka(t)

for (const suite of [debeziumStreams, plainRecords, dataStreams, connections]) suite(t, server, kafka)
fabricStreams(t, server, kafka, { hasAnalysers: false })
