import { asPreviewRequest } from '../../runtime/preview/request.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf } from '../requests.ts'
import {
  bytes,
  described,
  flag,
  givenConfig,
  integer,
  listOf,
  masking,
  object,
  oneOfWords,
  orNull,
  readable,
  text,
} from '../schemas.ts'
import { Views } from '../views.ts'

const timestamp = orNull(integer)
const envelope = orNull(text)

const givenRecord = object(
  {},
  {
    topic: text,
    partition: integer,
    offset: integer,
    timestamp,
    key: bytes,
    value: bytes,
    headers: listOf(listOf(bytes)),
  },
)

const shownRecord = object({
  topic: text,
  timestamp,
  key: envelope,
  value: envelope,
  headers: listOf(listOf(envelope)),
})

const result = object(
  {},
  {
    source: object({ topic: text, partition: integer, offset: integer }),
    before: shownRecord,
    readable,
    record: shownRecord,
    dropped: flag,
    writes: listOf({}),
    error: oneOfWords('convert', 'transform', 'write'),
    message: text,
  },
)

const previewing = described(
  'What a config makes of the given records, or of a sample of its topics. Nothing is written or committed.',
  { 200: object({ results: listOf(result) }) },
  {
    body: object({ config: givenConfig }, { records: listOf(givenRecord), limit: integer, before: flag, name: text }),
    query: masking,
  },
)

export const previewRoutes: RouteGroup = (app, context) => {
  const views = new Views(context)
  const { previewer } = context
  app.post('/preview', previewing, async (request) => {
    const { config, ...rest } = asPreviewRequest(bodyOf(request))
    return { results: await previewer.preview({ ...rest, config: views.unmasked(config, config.name, request) }) }
  })
}
