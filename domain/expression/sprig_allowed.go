package expression

import "strings"

// allowedSprig are the functions that give the same for the same arguments, or that sprigFunction replaces by one that
// does. What a newer sprig adds stays out until it is listed.
var allowedSprig = strings.Fields(`
	abbrev abbrevboth add add1 add1f addf adler32sum ago all any append atoi b32dec b32enc b64dec b64enc base biggest
	buildCustomCert camelcase cat ceil chunk clean coalesce compact concat contains date date_in_zone date_modify
	dateInZone dateModify decryptAES deepCopy deepEqual default dict dig dir div divf duration durationRound empty ext
	fail first float64 floor fromJson get has hasKey hasPrefix hasSuffix hello htmlDate htmlDateInZone indent initial
	initials int int64 isAbs join kebabcase keys kindIs kindOf last list lower max maxf merge mergeOverwrite min minf
	mod mul mulf must_date_modify mustAppend mustChunk mustCompact mustDateModify mustDeepCopy mustFirst mustFromJson
	mustHas mustInitial mustLast mustMerge mustMergeOverwrite mustPrepend mustPush mustRegexFind mustRegexFindAll
	mustRegexMatch mustRegexReplaceAll mustRegexReplaceAllLiteral mustRegexSplit mustRest mustReverse mustSlice
	mustToDate mustToJson mustToPrettyJson mustToRawJson mustUniq mustWithout nindent nospace now omit osBase osClean
	osDir osExt osIsAbs pick pluck plural prepend push quote randAlpha randAlphaNum randAscii randBytes randInt
	randNumeric regexFind regexFindAll regexMatch regexQuoteMeta regexReplaceAll regexReplaceAllLiteral regexSplit
	repeat replace rest reverse round semver semverCompare seq set sha1sum sha256sum sha512sum shuffle slice snakecase
	sortAlpha split splitList splitn squote sub subf substr swapcase ternary title toDate toDecimal toJson toPrettyJson
	toRawJson toString toStrings trim trimAll trimall trimPrefix trimSuffix trunc tuple typeIs typeIsLike typeOf uniq
	unixEpoch unset until untilStep untitle upper urlJoin urlParse uuidv4 values without wrap wrapWith`)

// refusedSprig says why the others are not.
var refusedSprig = func() map[string]string {
	refused := map[string]string{}
	for _, name := range strings.Fields("env expandenv getHostByName") {
		refused[name] = "it reads from outside the workflow"
	}
	for _, name := range strings.Fields(`bcrypt htpasswd encryptAES derivePassword genPrivateKey genCA genCAWithKey
		genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`) {
		refused[name] = "keys and salts would be kept in the history; make them in a step"
	}
	return refused
}()
