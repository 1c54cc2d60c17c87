// The baseline of benchmarks/csma.py. Prints the share that reached the sink, and packets sent.
// Arguments: nodes, packets a second in all, seconds, seed.
#include <ns3/core-module.h>
#include <ns3/lr-wpan-module.h>
#include <ns3/mobility-module.h>

#include <iostream>
#include <set>

using namespace ns3;

static std::set<uint64_t> arrived;
static long offered = 0;

static void Arrive(McpsDataIndicationParams, Ptr<Packet> packet) { arrived.insert(packet->GetUid()); }

static void Offer(Ptr<LrWpanMac> mac, Ptr<ExponentialRandomVariable> gap, Mac16Address sink, double end) {
    if (Simulator::Now().GetSeconds() >= end) return;
    McpsDataRequestParams request;
    request.m_srcAddrMode = request.m_dstAddrMode = SHORT_ADDR;
    request.m_dstAddr = sink;
    request.m_txOptions = TX_OPTION_ACK;
    offered++;
    mac->McpsDataRequest(request, Create<Packet>(50));
    Simulator::Schedule(Seconds(gap->GetValue()), &Offer, mac, gap, sink, end);
}

int main(int, char** arguments) {
    int count = std::stoi(arguments[1]);
    double rate = std::stod(arguments[2]), end = std::stod(arguments[3]);
    RngSeedManager::SetRun(std::stoi(arguments[4]));
    NodeContainer nodes(count + 1);
    LrWpanHelper helper;
    NetDeviceContainer devices = helper.Install(nodes);
    helper.AssociateToPan(devices, 0);
    auto gap = CreateObjectWithAttributes<ExponentialRandomVariable>("Mean", DoubleValue(count / rate));
    auto sink = DynamicCast<LrWpanNetDevice>(devices.Get(0))->GetMac();
    sink->SetMcpsDataIndicationCallback(MakeCallback(&Arrive));
    for (int index = 0; index <= count; index++) {
        auto device = DynamicCast<LrWpanNetDevice>(devices.Get(index));
        auto place = CreateObject<ConstantPositionMobilityModel>();
        double angle = 2 * M_PI * index / count, radius = index ? 5 : 0;
        place->SetPosition(Vector(radius * cos(angle), radius * sin(angle), 0));
        device->GetPhy()->SetMobility(place);
        if (index)
            Simulator::Schedule(Seconds(gap->GetValue()), &Offer, device->GetMac(), gap, sink->GetShortAddress(), end);
    }
    Simulator::Stop(Seconds(end + 1));
    Simulator::Run();
    std::cout << double(arrived.size()) / offered << " " << offered << std::endl;
}
