export { awsSigner, type AwsLogin, type AwsRequest, type AwsSigner } from './aws.ts'
export { basicAuthorization, urlCredentials, type UrlCredentials } from './basic.ts'
export { requestAccessToken, type AccessToken, type TokenRequest } from './oauth.ts'
export { httpRequest, jsonMembers, type HttpReply, type HttpRequest } from './request.ts'
