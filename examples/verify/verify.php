<?php
// Call it with getallheaders() and file_get_contents('php://input').
function is_genuine(string $secret, array $headers, string $rawBody): bool
{
    $headers = array_change_key_case($headers);
    $timestamp = $headers['x-olesa-timestamp'] ?? '';
    $expected = 'v1=' . hash_hmac('sha256', "$timestamp.$rawBody", $secret);
    $signed = hash_equals($expected, $headers['x-olesa-signature'] ?? '')
        || hash_equals($expected, $headers['x-olesa-signature-previous'] ?? '');
    return $signed
        && abs(time() - (int) $timestamp) <= 300
        && json_decode($rawBody)->id === ($headers['x-olesa-event-id'] ?? '');
}
