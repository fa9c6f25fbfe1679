import { cast } from './cast.ts'
import { eventRouter } from './debezium/event-router.ts'
import { recordStateExtractors } from './debezium/extract-new-record-state.ts'
import { logicalTableRouters } from './debezium/logical-table-router.ts'
import { yugabyteExtractNewRecordState } from './debezium/yugabyte.ts'
import { dropHeaders } from './drop-headers.ts'
import { extractField } from './extract-field.ts'
import { extractTopic } from './extract-topic.ts'
import { filter } from './filter.ts'
import { flatten } from './flatten.ts'
import { headerFrom } from './header-from.ts'
import { hoistField } from './hoist-field.ts'
import { insertField } from './insert-field.ts'
import { insertHeader } from './insert-header.ts'
import { maskField } from './mask-field.ts'
import { documentStateExtractors } from './mongodb/extract-new-document-state.ts'
import { hasHeaderKey } from './predicates/has-header-key.ts'
import { recordIsTombstone } from './predicates/record-is-tombstone.ts'
import { topicNameMatches } from './predicates/topic-name-matches.ts'
import { regexRouter } from './regex-router.ts'
import { replaceField } from './replace-field.ts'
import { setSchemaMetadata } from './set-schema-metadata.ts'
import { timestampConverter } from './timestamp-converter.ts'
import { timestampRouter } from './timestamp-router.ts'
import { tombstoneHandler } from './tombstone-handler.ts'
import { valueToKey } from './value-to-key.ts'

export default [
  ...cast,
  dropHeaders,
  ...extractField,
  filter,
  ...flatten,
  ...headerFrom,
  ...hoistField,
  ...insertField,
  insertHeader,
  ...maskField,
  regexRouter,
  ...replaceField,
  ...setSchemaMetadata,
  ...timestampConverter,
  timestampRouter,
  valueToKey,
  eventRouter,
  ...recordStateExtractors,
  yugabyteExtractNewRecordState,
  ...documentStateExtractors,
  ...logicalTableRouters,
  ...extractTopic,
  tombstoneHandler,
  hasHeaderKey,
  recordIsTombstone,
  topicNameMatches,
]
