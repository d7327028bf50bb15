package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

func isGenuine(secret string, header http.Header, rawBody []byte) bool {
	timestamp := header.Get("X-Olesa-Timestamp")
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(rawBody)
	expected := []byte("v1=" + hex.EncodeToString(mac.Sum(nil)))
	signed := hmac.Equal(expected, []byte(header.Get("X-Olesa-Signature"))) ||
		hmac.Equal(expected, []byte(header.Get("X-Olesa-Signature-Previous")))

	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	var event struct{ ID string }
	return signed && err == nil &&
		time.Since(time.Unix(seconds, 0)).Abs() <= 5*time.Minute &&
		json.Unmarshal(rawBody, &event) == nil &&
		event.ID == header.Get("X-Olesa-Event-Id")
}
