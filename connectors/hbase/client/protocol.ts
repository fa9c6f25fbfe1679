import protobuf from 'protobufjs'

/** The part of HBase's RPC and REST messages that we use. The numbers are HBase's; the names are ours. */
const DEFINITIONS = `syntax = "proto2";
message Empty {}
message Pair { optional bytes name = 1; optional bytes value = 2; }
message Server { optional string host = 1; optional uint32 port = 2; }
message Table { optional bytes namespace = 1; optional bytes name = 2; }
message Region { optional uint32 type = 1; optional bytes name = 2; }
message RegionInfo { optional bytes start = 3; optional bytes end = 4; optional bool offline = 5; optional bool split = 6; }
message Exception { optional string className = 1; optional string trace = 2; optional bool doNotRetry = 5; }

message User { optional string name = 1; }
message ConnectionHeader { optional User user = 1; optional string service = 2; optional string codec = 3; }
message Block { optional uint32 length = 1; }
message CallHeader {
  optional uint32 id = 1; optional string method = 3; optional bool hasRequest = 4; optional Block block = 5;
  optional uint32 timeoutMs = 7;
}
message ReplyHeader { optional uint32 id = 1; optional Exception exception = 2; optional Block block = 3; }

message ServerReply { optional Server server = 1; }
message Location { optional Server server = 2; }
message LocationsReply { repeated Location locations = 1; }

message Family { optional bytes name = 1; repeated Pair attributes = 2; }
message Schema { optional Table table = 1; repeated Pair attributes = 2; repeated Family families = 3; }
message DescribeRequest { repeated Table tables = 1; }
message DescribeReply { repeated Schema schemas = 1; }
message Namespace { optional bytes name = 1; }
message NamespaceRequest { optional Namespace namespace = 1; }
message NamespacesReply { repeated Namespace namespaces = 1; }
message CreateTableRequest { optional Schema schema = 1; repeated bytes splitKeys = 2; }
message AddFamilyRequest { optional Table table = 1; optional Family family = 2; }
message Procedure { optional uint64 id = 1; }
message ProcedureFailure { optional Exception exception = 2; }
message ProcedureReply { optional uint32 state = 1; optional ProcedureFailure failure = 5; }

message Column { optional bytes family = 1; }
message Versions { optional uint64 from = 1; optional uint64 to = 2; }
message Filter { optional string className = 1; optional bytes settings = 2; }
message Get { optional bytes row = 1; repeated Column columns = 2; optional Versions versions = 5; }
message Result { optional int32 cellCount = 2; }
message Scan {
  repeated Column columns = 1; optional bytes start = 3; optional bytes stop = 4; optional Filter filter = 5;
  optional Versions versions = 6; optional bool reversed = 15;
}
message ScanRequest { optional Region region = 1; optional Scan scan = 2; optional uint32 rows = 4; optional bool close = 5; }

message Mutation { optional bytes row = 1; optional uint32 type = 2; optional uint64 version = 4; optional int32 cellCount = 8; }
message Action { optional uint32 index = 1; optional Mutation mutation = 2; optional Get get = 3; }
message RegionActions { optional Region region = 1; repeated Action actions = 3; }
message MultiRequest { repeated bytes regions = 1; } // Each is an encoded RegionActions.
message Outcome { optional uint32 index = 1; optional Result result = 2; optional Exception exception = 3; }
message RegionOutcomes { repeated Outcome outcomes = 1; optional Exception exception = 2; }
message MultiReply { repeated RegionOutcomes regions = 1; }

message Bytes { optional bytes value = 1; }
message Comparable { optional Bytes bytes = 1; }
message Comparator { optional string className = 1; optional Comparable comparable = 2; }
message Condition {
  optional bytes row = 1; optional bytes family = 2; optional bytes qualifier = 3; optional uint32 operator = 4;
  optional Comparator comparator = 5;
}
message MutateRequest { optional Region region = 1; optional Mutation mutation = 2; optional Condition condition = 3; }
message MutateReply { optional bool processed = 2; }

message RestCell { optional bytes column = 2; optional int64 version = 3; optional bytes value = 4; }
message RestRow { optional bytes key = 1; repeated RestCell cells = 2; }
message RestRows { repeated RestRow rows = 1; }
`

const { root } = protobuf.parse(DEFINITIONS, { keepCase: true })

export function messageType(name: string): protobuf.Type {
  return root.lookupType(name)
}

export interface ServerMessage {
  readonly host: string
  readonly port: number
}

interface ExceptionMessage {
  readonly className: string
  readonly trace: string
  readonly doNotRetry: boolean
}

export interface ReplyHeader {
  readonly id: number
  readonly exception: ExceptionMessage | null
  readonly block: { readonly length: number } | null
}

export interface MultiReply {
  readonly regions: readonly {
    readonly exception: ExceptionMessage | null
    readonly outcomes: readonly {
      readonly index: number
      readonly result: { readonly cellCount: number } | null
      readonly exception: ExceptionMessage | null
    }[]
  }[]
}

interface FamilyMessage {
  readonly name: Buffer
  readonly attributes: readonly { readonly name: Buffer; readonly value: Buffer }[]
}

/** What each method answers. */
export interface Replies {
  GetActiveMaster: { readonly server: ServerMessage | null }
  GetMetaRegionLocations: { readonly locations: readonly { readonly server: ServerMessage | null }[] }
  GetTableDescriptors: { readonly schemas: readonly { readonly families: readonly FamilyMessage[] }[] }
  ListNamespaceDescriptors: { readonly namespaces: readonly { readonly name: Buffer }[] }
  CreateNamespace: object
  CreateTable: object
  AddColumn: object
  getProcedureResult: { readonly state: number; readonly failure: { readonly exception: ExceptionMessage } | null }
  Scan: object
  Multi: MultiReply
  Mutate: { readonly processed: boolean }
}

export type Method = keyof Replies

export const METHODS: Readonly<Record<Method, readonly [service: string, request: string, reply: string]>> = {
  GetActiveMaster: ['ClientMetaService', 'Empty', 'ServerReply'],
  GetMetaRegionLocations: ['ClientMetaService', 'Empty', 'LocationsReply'],
  GetTableDescriptors: ['MasterService', 'DescribeRequest', 'DescribeReply'],
  ListNamespaceDescriptors: ['MasterService', 'Empty', 'NamespacesReply'],
  CreateNamespace: ['MasterService', 'NamespaceRequest', 'Procedure'],
  CreateTable: ['MasterService', 'CreateTableRequest', 'Procedure'],
  AddColumn: ['MasterService', 'AddFamilyRequest', 'Procedure'],
  getProcedureResult: ['MasterService', 'Procedure', 'ProcedureReply'],
  Scan: ['ClientService', 'ScanRequest', 'Empty'],
  Multi: ['ClientService', 'MultiRequest', 'MultiReply'],
  Mutate: ['ClientService', 'MutateRequest', 'MutateReply'],
}

export const MutationType = { put: 2, delete: 3 } as const

/** Starts every message that HBase stores, in ZooKeeper or in a cell. */
export const STORED_MAGIC = 'PBUF'
