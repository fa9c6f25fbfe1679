import t from 'tap'
import type { SearchAddress } from '../../dev/services/servers/opensearch.ts'
import { acceptance, dataStreams, debeziumStreams, plainRecords } from '../integration/search/documents.ts'
import { fabricStreams } from '../integration/search/fabric.ts'
import { connectKafka } from '../support/kafka.ts'
import { TestSearch } from '../support/search.ts'
import { privateServer } from '../support/services.ts'

const kafka = await connectKafka(t)
const versions = { elasticsearch: [7, 8, 9], opensearch: [2, 3] }

for (const [name, majors] of Object.entries(versions)) {
  for (const version of majors) {
    t.test(`${name} ${version}`, async (t) => {
      const server = new TestSearch((await privateServer<SearchAddress>(t, name, { version })).address)
      for (const suite of [acceptance, debeziumStreams, plainRecords]) suite(t, server, kafka)
      // The open-source build of Elasticsearch 7 has no data streams, and those of 8 and 9 here no n-gram analysers.
      if (version !== 7) dataStreams(t, server, kafka)
      fabricStreams(t, server, kafka, { hasAnalysers: version < 8 })
    })
  }
}
