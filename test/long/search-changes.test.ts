import t from 'tap'
import { indexSetUps } from '../integration/search/changes.ts'
import { connectKafka } from '../support/kafka.ts'
import { TestSearch } from '../support/search.ts'
import { anyServer } from '../support/services.ts'

indexSetUps(t, new TestSearch(await anyServer(t, 'opensearch')), await connectKafka(t))
