import { setMaxListeners } from 'node:events'
import type { Batch, EncodedRecord, Sink, SinkContext } from '../../sdk/index.ts'
import { FabricWriter } from './fabric/writer.ts'
import { Api } from './http/api.ts'
import { SearchClient } from './http/client.ts'
import type { Options } from './options.ts'
import type { Item, Target } from './target.ts'
import { DocumentWriter } from './write/documents.ts'
import { Lanes } from './write/lanes.ts'
import { recordHooks } from './write/records.ts'

/** Shows whether a node answers and knows us. A user who may only write gets a 403 for it. */
async function ping(api: Api): Promise<void> {
  await api.attempt(
    'GET',
    '/_nodes/_local/_none',
    undefined,
    ({ status }) => status === 400 || (status > 401 && status < 407),
  )
}

export async function openSink(options: Options, context: SinkContext): Promise<Sink<EncodedRecord<Target>>> {
  const client = await SearchClient.create(options.connection, context)
  const ownApi = new Api(client, context.signal)
  const ownLanes = new Lanes(ownApi, { ...options.bulk, pipeline: null }, context)
  const writer =
    context.transactionFormat === 'fabric' ? new FabricWriter(context) : new DocumentWriter(options, context, ownLanes)
  try {
    await ping(ownApi)
  } catch (error) {
    await client.close()
    throw error
  }
  return {
    async write(batch: Batch<Item>, signal) {
      setMaxListeners(0, signal)
      const api = new Api(client, signal)
      const lanes = new Lanes(api, options.bulk, context)
      const hooks = recordHooks(api, batch, options, context)
      await writer.write(batch, lanes, hooks)
    },
    async check(signal) {
      await ping(new Api(client, signal))
      if (writer instanceof DocumentWriter) writer.check()
    },
    close: () => client.close(),
  }
}
